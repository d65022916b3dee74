"""Tell a broken node or card from a trial that is itself at fault.

A trial that fails before it finishes an epoch is tried somewhere else. If it gets further there, that counts against
the place where it failed, and a place with two such counts in a row gets no more trials.
"""

from collections import Counter
from collections.abc import Callable, Set

from wdc.sweep.record.updates import Place

_COUNTS_TO_BAN = 2
_MOST_PLACES = 10  # for one trial: enough to get off a node whose eight cards all fail


class Blame:
    def __init__(self) -> None:
        self.banned: set[Place] = set()
        self._doubts: dict[str, dict[Place, str]] = {}  # by trial: where it has failed at once, and with what
        self._sound: set[Place] = set()  # those whose last news was a finished epoch
        self._counts: Counter[Place] = Counter()

    @property
    def avoided(self) -> set[Place]:
        """Where no trial should start now. Doubts are settled one at a time, so that some place always stays open."""
        return self.banned | set(next(iter(self._doubts.values()), ()))

    def excuses(self, key: str, places: Set[Place], cause: str, has_room: Callable[[Set[Place]], bool]) -> bool:
        """Hear that a trial failed at once. Returns whether to try it again, given room without certain places."""
        tried = self._doubts.get(key, {})
        confirmed = (tried and places <= self._sound) or len(tried) >= _MOST_PLACES
        if not places or confirmed or not has_room({*self.banned, *tried, *places}):
            self.forget(key)
            return False
        self._doubts[key] = tried | dict.fromkeys(places, cause)
        self._sound -= places
        return True

    def worked(self, key: str, places: Set[Place]) -> dict[Place, str]:
        """Hear that a trial finished an epoch. Returns the places that are banned by this, each with its last error."""
        against = {place: cause for place, cause in self._doubts.pop(key, {}).items() if place not in self.banned}
        self._counts.update(against.keys())
        self._sound |= places
        for place in places:
            del self._counts[place]
        guilty = {place: cause for place, cause in against.items() if self._counts[place] >= _COUNTS_TO_BAN}
        self.banned.update(guilty)
        return guilty

    def forget(self, key: str) -> None:
        self._doubts.pop(key, None)
