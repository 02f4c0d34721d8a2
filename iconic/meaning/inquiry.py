"""Which of a tag's photos show what it means, from an image-text model's answers about a few of them.

A pass of the model costs as much as ranking a hundred photos, so photos that look alike share its answers. An
inquiry is the series of questions about one tag. It asks about:

1. typical photos, one for each group of look-alikes among those that passed the junk vote;
2. outcasts, which are the photos that failed the vote, in case the vote wronged them;
3. photos whose relevance is still unsure.

An answer is the log odds that the tag's phrase is the photo's caption. A photo whose answer lies over its line is
relevant, and the line is set by the tag's best answer.
"""

from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

import numpy as np

from iconic.picking import junk, medoids
from iconic.picking.appearance import Appearances

RELEVANT = 0.5  # a photo with less relevance is junk

# In the model's log odds, whose level varies by word. Set on training tags, where look-alikes got -6 to -19.
SHORTFALL = 4.5  # a photo this far under the tag's best shows something else
SURELY_RELEVANT = -6.0  # unless it reaches this
FAINTEST = -10.0  # under this, the model does not see the word in a photo at all
DOUBT = 1.0  # this far over its line, a photo's relevance is 0.73
AS_RELEVANT = 1.5  # how far under the tag's median an outcast of the vote may be, and be taken back
# A lime owes its score for "lemon" to looking like one, but antlers owe none for "horn" to the instrument.
# So a photo that is less like the tag's best than this, by the model's own vectors, need only pass `FAINTEST`.
RESEMBLANCE = 0.7

GROUPS = 8  # typical photos that are asked about first
WORTH_A_GROUP = 0.05  # and then any that lowers the mean distance to one by this share, as a new kind of photo does
SURVEY_PASSES = 11  # the most before the picks are checked
UNSURE = 0.25  # a relevance this near the line is worth a pass
MANY_OUTCASTS = 0.05  # of the tag; fewer are not probed
OUTCAST_PROBES = 4  # the outcasts are cut into this many stretches, and one photo of each is asked about
FEWEST_PROBES_PASSED = 2  # one may be luck
SAMPLE = 1000  # typical photos are sought among this many, since that holds every pair

NEIGHBOUR_SHARE, FEWEST_NEIGHBOURS, MOST_NEIGHBOURS = 0.07, 2, 10  # few enough to stay within a small group
# A walk's most steps, and its chance to go on at each: enough to cross a group, so that one odd answer is outweighed.
WALK_STEPS, WALKS_ON = 30, 0.95
LAST_RESORT = 1e-6  # the weight of the most similar photo's answer, for a photo from which no walk meets one


class Answer(NamedTuple):
    log_odds: float  # that the tag's phrase is the photo's caption
    vector: np.ndarray  # the model's own, of unit length


class Oracle(NamedTuple):
    """The model's answers about one tag's photos, which are known by their places in its shortlist."""

    known: Mapping[int, Answer]  # from earlier runs, which cost nothing
    ask: Callable[[int], Answer | None]  # None where the photo cannot be read

    def of(self, photos: np.ndarray) -> "Oracle":
        """An oracle for only some photos, which knows them by their places in `photos`."""
        known = {place: self.known[photo] for place, photo in enumerate(photos.tolist()) if photo in self.known}
        return Oracle(known, lambda place: self.ask(int(photos[place])))


class Inquiry:
    """The questions about one tag. Call `survey` first; `relevance` and `accepted` then reflect the answers so far."""

    def __init__(self, looks: Appearances, support: np.ndarray, oracle: Oracle) -> None:
        """`support` is (photos,): each one's share of the junk vote."""
        self.looks, self.support, self.oracle = looks, support, oracle
        self.answers = dict(oracle.known)
        self.is_asked = np.isin(np.arange(len(looks)), list(oracle.known))  # also where no answer came
        self.passes = 0  # made in this run
        has_majority = support >= junk.MAJORITY
        self.is_voted_in = has_majority if has_majority.any() else np.ones(len(looks), bool)
        self._is_taken_back = np.zeros(len(looks), bool)  # outcasts that the probes have vouched for
        reach = int(np.clip(NEIGHBOUR_SHARE * len(looks), FEWEST_NEIGHBOURS, MOST_NEIGHBOURS))
        nearest = junk.nearest(lambda rows: looks[rows].similarity(looks), len(looks), min(reach, len(looks) - 1))
        self._neighbours = nearest.photo  # (photos, reach)

    def survey(self) -> bool:
        """Ask the first questions, and say whether the model sees the tag's meaning in any photo.

        It does not for a word such as "favourites".
        """
        if len(self.looks) <= GROUPS:
            self.ask(range(len(self.looks)))
        else:
            self._ask_about_typical_photos()
        if self.answers:
            self._ask_about_outcasts()
        if not self.answers or self._best.log_odds < FAINTEST:
            return False
        self._ask_where_unsure()
        return True

    def ask(self, photos: Iterable[int]) -> None:
        for photo in photos:
            if not self.is_asked[photo]:
                self.is_asked[photo] = True
                self.passes += 1
                if answer := self.oracle.ask(photo):
                    self.answers[int(photo)] = answer

    def relevance(self) -> np.ndarray:
        """(photos,), from 0 to 1: by a photo's own answer if it has one, or else by those of its look-alikes."""
        answered = np.array(sorted(self.answers))
        over_line = np.array([self.answers[photo].log_odds - self._line(self.answers[photo]) for photo in answered])
        by_own_answer = 1 / (1 + np.exp(-over_line / DOUBT))
        relevance = self._mean_met_by_walks(answered, by_own_answer)
        relevance[answered] = by_own_answer
        return relevance

    def _mean_met_by_walks(self, answered: np.ndarray, their_values: np.ndarray) -> np.ndarray:
        """(photos,): the mean value of the `answered` photos that are met by random walks from each, via neighbours."""
        most_similar_answered = self.looks.similarity(self.looks[answered]).argmax(1)
        value = their_values[most_similar_answered]
        value[answered] = their_values
        weight = np.full(len(self.looks), LAST_RESORT)
        weight[answered] = 1

        # (photos, 2): the sums of weighted values and of weights that a walk from each photo is expected to meet.
        met = at_start = np.column_stack([weight * value, weight])
        for _ in range(WALK_STEPS):
            met = at_start + WALKS_ON * met[self._neighbours].mean(1)
        values_met, weights_met = met.T
        return values_met / weights_met

    def accepted(self) -> np.ndarray:
        """(photos,): whether each is relevant, and either passed the junk vote or was wronged by it."""
        is_trusted = self.is_voted_in | self._is_taken_back
        is_trusted[[photo for photo in self.answers if self._is_as_relevant_as_the_tag(photo)]] = True
        is_relevant = self.relevance() >= RELEVANT
        is_both = is_trusted & is_relevant
        return is_both if is_both.any() else is_relevant  # where the two never agree, the model decides

    def is_main_sense(self, photo: int) -> bool:
        """Whether its answer is near the tag's best. Antlers are relevant to "horn", but not its main sense."""
        return photo in self.answers and self.answers[photo].log_odds >= self._main_line

    @property
    def _best(self) -> Answer:
        return max(self.answers.values(), key=lambda answer: answer.log_odds)

    @property
    def _main_line(self) -> float:
        """The log odds from which a photo shows the same thing as the tag's best."""
        return min(self._best.log_odds - SHORTFALL, SURELY_RELEVANT)

    def _line(self, answer: Answer) -> float:
        """The log odds at which this photo's relevance is a half."""
        resembles_the_best = answer.vector @ self._best.vector >= RESEMBLANCE
        return self._main_line if resembles_the_best else min(self._main_line, FAINTEST)

    def _is_as_relevant_as_the_tag(self, photo: int) -> bool:
        """Whether its answer is about as good as is usual for those of the main sense that passed the vote.

        It takes a clear answer to overrule the vote: junk fits a vague word, such as "outdoors", as well as any.
        """
        if photo not in self.answers:
            return False
        voted_in = [answer.log_odds for other, answer in self.answers.items() if self.is_voted_in[other]]
        of_main_sense = [log_odds for log_odds in voted_in if log_odds >= self._main_line]
        usual = np.median(of_main_sense or [SURELY_RELEVANT])
        return self.answers[photo].log_odds >= max(usual - AS_RELEVANT, SURELY_RELEVANT)

    def _ask_about_typical_photos(self) -> None:
        """Grow a set of medoids of the photos that passed the vote, and ask about each new one.

        It starts from the photos that earlier runs asked about, so a tag that has changed little takes few passes.
        """
        voted_in = np.flatnonzero(self.is_voted_in)
        evenly_spaced = voted_in[np.linspace(0, len(voted_in) - 1, min(SAMPLE, len(voted_in))).astype(int)]
        sample = np.union1d(evenly_spaced, np.flatnonzero(self.is_asked & self.is_voted_in))
        distances = 1 - self.looks[sample].similarity(self.looks[sample])
        chosen = np.flatnonzero(self.is_asked[sample]).tolist()  # places in `sample`
        while len(chosen) < len(sample) and self.passes < GROUPS:
            with_one_more = medoids.add_medoid(distances, chosen)
            if len(chosen) >= GROUPS:
                worthwhile_cost = (1 - WORTH_A_GROUP) * medoids.total_cost(distances, chosen)
                if medoids.total_cost(distances, with_one_more) > worthwhile_cost:
                    return
            chosen = with_one_more
            self.ask([sample[chosen[-1]]])

    def _ask_about_outcasts(self) -> None:
        """The vote goes against a subject that is common in the bank, such as the sky.

        Its outcasts are probed from the best supported down, and taken back as far as they prove relevant.
        """
        outcasts = np.flatnonzero(~self.is_voted_in)
        if len(outcasts) < max(MANY_OUTCASTS * len(self.looks), OUTCAST_PROBES):
            return
        best_supported_first = outcasts[np.argsort(-self.support[outcasts], kind="stable")]
        stretches = np.array_split(best_supported_first, OUTCAST_PROBES)
        for passed, stretch in enumerate(stretches, 1):
            asked_before = stretch[self.is_asked[stretch]]  # such a photo costs no pass
            probe = int(asked_before[0] if len(asked_before) else stretch[len(stretch) // 2])
            self.ask([probe])
            if not self._is_as_relevant_as_the_tag(probe):
                return
            if passed >= FEWEST_PROBES_PASSED:
                self._is_taken_back[np.concatenate(stretches[:passed])] = True

    def _ask_where_unsure(self) -> None:
        """Of the photos near the line, ask about the one that most of the others look like."""
        while self.passes < SURVEY_PASSES and len(self.answers) < 2 * SURVEY_PASSES:
            is_in_play = (self.is_voted_in | self._is_taken_back) & ~self.is_asked
            is_near_the_line = np.abs(self.relevance() - RELEVANT) < UNSURE
            unsure = np.flatnonzero(is_in_play & is_near_the_line)[:SAMPLE]
            if not len(unsure):
                return
            likeness_to_the_rest = self.looks[unsure].similarity(self.looks[unsure]).sum(1)
            self.ask([unsure[likeness_to_the_rest.argmax()]])
