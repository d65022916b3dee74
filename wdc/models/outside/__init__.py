"""Encoders from outside wdc: timm's models and the user's own modules."""
