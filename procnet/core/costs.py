"""The table of hardware costs: what each unit of work takes, in seconds on one core.

Plans are chosen by these prices, and a budget of work is spent in them, so that such a run repeats
on any machine. Timed runs correct them by the clock. No bound's truth rests on them.
"""

from typing import NamedTuple


class Price(NamedTuple):
    """A fixed cost, and one for each item."""

    fixed: float
    each: float

    def of(self, items: float) -> float:
        return self.fixed + self.each * items


# Exact tables
ENTRY = 1.8e-9
"""Writing an entry, and reading it back."""
PRODUCT = 0.08e-9
"""A multiplication and an addition."""
STEP = 1e-7
"""Any step of a program."""
GAP_ENTRY = 4e-9
"""An entry of a clique, where each case is solved over its own gaps."""
POLYTREE_ENTRY = 25e-9
"""An entry, in each pass over a model with no loop and no plan."""
SMALL_QUERY = Price(5e-4, 1e-5)
"""Posing a query, apart from its sum, by its tables."""
GROUP_PLAN = Price(2e-3, 5e-6)
"""Planning the sum for a group of findings, by its tables."""

# The process network and its guide
MINTERM = 40e-9
"""Sending one minterm through a node."""
HOP = 50e-6
"""Waking a node's task."""
GUIDE_TERM, GUIDE_VISIT = 0.2e-9, 0.5e-6
"""A term of a mini-bucket's sum, and a visit to a mini-bucket."""
GUIDE_PLAN = Price(3e-4, 1e-6)
"""Laying a guide out, by its mini-buckets."""
BUCKET_PLAN = Price(1e-4, 2e-7)
"""Sorting tables into mini-buckets, by their number."""

# AND/OR search
SEARCH_EFFORT, SEARCH_CALL = 1.5e-9, 50e-6
"""A unit of the effort that its kernel counts, and a call of that kernel."""
SEARCH_LITERAL = 2e-7
"""Setting a search up, for each literal."""
COMPONENT_PLAN = Price(2e-3, 4e-6)
"""Making tables of a component and ordering them, by its variables and clauses."""
FRAME_ACCOUNT = Price(3e-4, 5e-8)
"""Adding up one frame of the stack for the ledger, by the variables and clauses."""

# Logic
CLAUSE_LOOK = 4e-9
"""Looking at a clause or one of its literals, in propagation or on a random walk."""
CLAUSE_STORE = Price(2e-4, 1e-7)
"""Laying clauses out for a pass of rewriting, and taking them back, by their literals."""
PUZZLE_WORD = 0.4e-9
"""Counting the live options in one word of a puzzle's group."""
SUBSET_STEP = 2e-9
"""Joining one set of clauses to another, in the sum over what independent parts satisfy."""

# Belief propagation
BELIEF_STATE, BELIEF_ENTRY, BELIEF_PASS = 25e-9, 3e-9, 20e-6
"""A state of a message, an entry of a table, and a pass over all."""

# Walks
WALK_ROOT, WALK_LOOK, WALK_VISIT, WALK_CELL = 2e-7, 4e-9, 30e-9, 14e-9
"""Starting from a variable, looking along a link, going along it, and a cell of its table."""
WALK_CUT = 12e-9
"""What a walk takes, for each link at which it is cut."""
BUNDLE_START, BUNDLE_NODE, BUNDLE_MEMBER = 120e-9, 60e-9, 0.8e-9
"""Starting one member of a bundle of walks, a step of the bundle, and each member's part in it."""
SURVEY_ENTRY = 25e-9
"""An entry, in each pass that comes before the walks."""

# Sampling
LANE_LOOKUP = 0.5e-9
"""Reading one state or one entry, in one lane of a vector."""
SWEEP_CALL, SWEEP_SKIP = 30e-6, 2.5e-9
"""Starting a chain's sweeps, and passing a variable that stays as it is."""
COLLAPSED_VISIT, COLLAPSED_STATE, COLLAPSED_LOOKUP = 12e-9, 6e-9, 1.2e-9
"""In a chain that runs alone: a variable, each of its states, and each entry read."""
PREPARATION = Price(1e-3, 1e-7)
"""Laying a model out for a sampler or for belief propagation, by its entries."""

# Printing
PRINTED_NUMBER, PRINTED_LABEL = 2e-6, 0.2e-6
"""A probability, and each state that labels a row of a joint table."""
