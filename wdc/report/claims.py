"""What each bound claims, in a line, by its metric."""

CLAIMS = {
    "bound/mean_radius": "On average, an input lies within this distance of its class's target.",
    "bound/radius": "The same claim in the paper's looser form, which a few hard inputs can inflate.",
    "refit/radius": "The same, with a critic that was trained further and so is harder to satisfy.",
    "bound/triangle": "On average, a perturbed input lies within this distance of its class's target.",
    "bound/certified_radius": (
        "No move smaller than this changes a prediction. It is in feature space, and says nothing of pixels or points."
    ),
    "bound/decay": "The distance to the target would shrink this fast if training followed the paper's ideal flow.",
    "bound/perturbed": "The paper's limit on a perturbed input's distance to its target.",
    "bound/perturbed_decay": "That limit, shrinking with each epoch as the ideal flow would.",
    "bound/correct_probability": "The paper's least chance of telling the two hardest classes apart.",
    "bound/log_tail": "The paper's limit on the share of feature points that move far, as a logarithm.",
}
