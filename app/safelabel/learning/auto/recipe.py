"""The numbers that shape the default learner, in the order of the method, with their reasons.

A stored model carries those that its predictions need, so a change here affects only new fits.
Those that hold only for classes are in `tasks/`.
"""

import numpy as np

# Sizes

MAX_LABELS = 50_000
"""A kernel holds labels × landmarks numbers several times over: some 3 GB at this limit."""
LANDMARKS = 1_000
"""Kernels are exact up to this many points. Each costs the cube, and a job tries many."""
KEPT_BASIS = 2_000
"""Up to this many points, a kernel's features are small enough to keep for its later fits."""
EXHAUSTIVE = 300
"""Up to this many points, trying every kernel takes a second."""
PAIRS = 1_000
"""Up to this many, so does leaving out every pair, which keeps a label out of its own choice."""
SHORTLIST = 3
"""Past that, this many go on from a trial on a sample. With many labels few keep a share anyway."""
SAMPLE, LARGEST_SAMPLE, SAMPLED_ONE_IN = 20_000, 60_000, 3
"""The rows that shape kernels. More make a truer graph, but each adds to every diffusion."""
EXACT_POINTS, STUDENT_ROWS = 3_000, 4_000
"""The labeled points of an exact ridge fit, and the student's unlabeled rows: half as many beside
many labels and a quarter beside large graphs, which leave it little to add. It costs the cube, and
each row slows predictions."""
FOLDS, FOLDS_ON_TEXT = 4, 8
"""Each is a refit. Text often has many classes of a few labels, and can spare fewer at a time."""
DOUBLE_PRECISION_ROWS = 20_000
"""Past this, scoring is much of a job, and single precision halves it."""

# Labels

IMAGINED_LABELS = 8
"""Spread evenly over the classes, as ten labels say little about the classes' true shares."""

# Numbers

BENDS = (0.0, 1.0, 0.03)
"""The scales to try, as sizes of a usual label from which they turn logarithmic. 0 never does."""
PILOT_POINTS, PILOT_SHARPNESS, PILOT_RIDGES, PILOT_ROUNDS = 500, 0.3, (0.02, 0.2), 3
"""The pilot is nearly linear, so that it cannot bend toward a mistake."""
PILOT_TREES, PILOT_LEAF, PILOT_COLUMNS = 40, 3, 64
"""Its other form is a small forest, with leaves too large to hold a mistake alone."""
GROSS = 7
"""Times the median residual, which is 4.7 deviations of a normal error."""
LEAST_NOISE = 0.01

# Kernels

RIDGES = np.array([0.004, 0.03, 0.15, 0.6, 2.0, 6.0])
"""For a kernel with a unit diagonal: from nearly interpolating to nearly taking class means."""
WIDTHS = (0.5, 0.25, 1.0, 4.0)
"""In typical distances between rows: from a local rule to a nearly linear one."""
NARROW_WIDTH, NARROW_FROM = 0.125, 200
"""With fewer points, most rows have no label within reach of so narrow a kernel."""
PLAIN_PRIOR = 2 / 3
"""Of the supervised prior. The rest is on weighted columns, which few labels weight by luck."""
RELEVANCE_WIDTHS = (0.5, 1.0, 4.0)
"""None is narrow, as weighting already leaves few columns in which rows can be far apart."""
FEWEST_TO_WEIGHT_COLUMNS = 5
"""With fewer labels, a fold would leave a class mean that rests on one row."""
RELEVANCE_FOLDS_OF_MANY = 2
"""Half of many labels weight the columns well enough. It must divide the number of folds."""
PRINCIPAL_WIDTHS = (0.25, 0.5, 1.0)
"""None is wide, as a nearly linear rule on these axes is close to the plain one."""
MOST_AXES, EXACT_AXES, KEPT_VARIANCE = 128, 512, 0.999
"""Later axes hardly move a distance, but would slow every search for neighbours."""
POWERS, POWER_WIDTH, POWER_SAMPLE = (2, 4), 0.5, 1_500
"""A mild and a strong preference for the leading functions. The sample is a prediction's cost."""

# Graphs

NEIGHBOURS = 5
"""The paper's."""
PRINCIPAL_NEIGHBOURS = 10
"""The second graph is denser, for clusters that five neighbours would break into pieces."""
DIFFUSION_TIMES = (48, 192)
"""Heat travels as the root of the time, so the second reaches twice as far as the first."""
FEWEST_TO_CHOOSE_GRAPH = 200
"""Heat and neighbours are most of a large job, and so many labels can tell which graph to keep."""
LINK_DECAY = 3.0
"""A row's farthest neighbours count e⁻³ as much as its nearest, so a link across a gap is weak."""
LINK_TAPER, LEAST_LINK = 200.0, 1e-6
"""The very farthest gets next to no weight, so it hardly matters how a tie for it is broken."""
SELF_LOOP = 0.01
"""Of the mean degree. It keeps a node with only faint edges from dividing by nothing."""
EXACT_NODES = 10_000
"""Up to this many nodes, comparing a row with all of them is as quick as an index."""
SEARCHED_CELLS = 9
"""Of that index. They hold about 95% of true neighbours, and searching is much of a prediction."""
SMALLEST_ISLAND = 15
"""Smaller pieces break off a neighbour graph by chance."""

# Averaging kernels

SHARPNESS = 0.35
"""A Gaussian likelihood would have 0.5. Held-out errors are not independent, so it is tempered."""
LEAST_SHARE = 0.02
"""Of the largest share. A smaller one would slow every prediction and change none."""

# Text

EMBEDDING_SHARES = (0.0, 0.3, 0.7, 1.0)
"""The rest is n-grams. With none, a language that the encoder does not know still works."""
TABLE_SHARES = (0.0, 0.3, 0.7)
"""Of the other columns. They have candidates of their own, so they never need it all."""
TEXT_SHARPNESS = (0.5, 2.0)
"""s in exp(s × cosine): nearly linear for a few broad topics, local for many narrow ones."""
TEXT_RIDGES = (0.03, 0.2, 1.0)
"""For labels that are clean, somewhat wrong, and often wrong."""
TEXT_TRIAL_POINTS = 1_000
"""Enough to choose among these settings, each of which costs the cube."""

# Trees and the linear model

FEWEST_TO_REFIT = 50
"""With fewer labels, held-out losses cannot tell them from the kernels, and they only add luck."""
TRIAL_TREES, FINAL_TREES = 60, 160
"""A rough forest shows what a full one would do. Past this, more trees only slow predictions."""
SPLIT_FEATURES_PER_ROOT = 1.5
"""Above the usual √d, since many features are indicators of rare levels."""
MORE_FOR_NUMBERS = 3
"""Times as many, as a number has to be followed closely along its few strong columns."""
MOST_LEAVES = 2_500
"""Of a tree. With more labels the leaves grow instead, which bounds the size of a stored forest."""
BOOSTING = {
    "learning_rate": 0.08,
    "num_leaves": 15,
    "min_data_in_leaf": 5,
    "feature_fraction_bynode": 0.5,
    "bagging_fraction": 0.8,
    "bagging_freq": 1,
    "lambda_l2": 1.0,
    "max_bin": 127,
}
"""LightGBM's defaults are for many rows. These allow small leaves, and hold them back by chance."""
ROUNDS = (15, 30, 60, 120)
"""One fit gives them all. Wrong labels favour stopping early."""
MOST_TREE_CLASSES, MOST_BOOSTED_VALUES = 50, 5_000_000
"""A leaf holds a number for each class, and boosting costs labels × features × classes."""
REGRESSION_ROUNDS = (40, 120, 300)
"""Numbers take finer steps than classes do."""
LINEAR_RIDGES = (0.3, 3.0, 30.0, 300.0)
LINEAR_COSTS = (0.03, 0.3, 3.0)
"""C, for features of about unit variance: from many weak columns to a few strong ones."""
LEAST_CHANCE = 0.05
"""Spread over the classes before a logarithm is taken, as trees give many of them exactly 0."""

# The student

STUDENT_RIDGE, UNLABELED_WEIGHT = 0.3, 0.2
"""ρ and λ. A pseudo-label counts a fifth of a label: less than the ridge, so that it takes
several that agree to move the fit."""
TABLE_SHARPNESS = 2.0
"""Without text, its kernel is about the Gaussian of the first of WIDTHS."""
SELF_TEACHING, SELF_TEACHING_ON_TEXT = (1, 0.25), (2, 1.0)
"""The rounds, and the student's own part in its next targets. On a table the teacher has trees and
graphs, and knows better. On text it has only the student's kernel, without the unlabeled rows."""
FULL_TEACHER = 0.8
"""Of the most labels that a fold sees. One that sees fewer, as early periods do, teaches worse."""
COPY_WITHIN = 3e-5
"""Of the kernel's peak: above the rounding of single precision, and far below a real difference."""

# Mixing candidates

TEMPERING = 0.5
"""The power of the likelihood. Held-out losses are not independent, and would count too often."""
LOG_GAIN_DEVIATION, LOG_GAIN_RANGE = 1.0, (-2.0, 4.0)
"""Of the factor on a candidate's scores. A kernel on n-grams can need one of 20 or more."""
MIX_STEPS = 5
"""Shares are tried in fifths. Their posterior mean falls between, so finer steps add little."""
LEAST_CANDIDATE_SHARE, SURE_SHARE = 0.08, 0.1
"""A smaller share is not worth its cost in a prediction. A sure share is just above that."""
KERNEL_FAVOUR, SHAPED_FAVOUR = 2.0, 2.0
"""The log prior of a whole share. Kernels are the safest choice when labels cannot tell."""
KERNELS_FAVOURED_BELOW = 150
"""More labels can tell, and a favour for the baseline's kernels then only holds the trees back."""
STUDENT_FAVOUR, STUDENT_FAVOUR_ON_TEXT = -2.0, 10.0
"""In development the student seldom beat its teachers on tables, and nearly always did on text."""

# Tether

CONVINCING = 2.0
"""A gain of this many standard errors is seldom luck, and lets the tether go."""
HEAD_START_ON_TEXT = 1.0
"""In standard errors. Unlabeled text helped on every set in development, by some five points,
which a hundred labels often fail to show."""
HEAD_START_BY_NOISE = 4.0
"""Times the share of wrong labels. They hide a gain, just where unlabeled rows help most."""
IMAGINED_VARIANCE = 0.02
"""Otherwise a tiny gain on every label would pass for a sure one."""

# Weak supervision

WEAK_CENTRES, WEAK_LABELS = 3_000, 1_000
"""The unlabeled and the labeled rows of its student, whose system is inverted once. Without text
it takes half as many unlabeled ones, since trees learn from more at less cost."""
WEAK_ROWS = 10_000
"""Those of its trees and its linear model, which are fitted again without each fold."""
WEAK_WEIGHT, WEAK_RIDGE, WEAK_ROUNDS = 0.3, 0.3, 6
"""A row that no person labeled counts for more than a pseudo-label, since sources speak of it."""
KERNEL_FOR_SOURCES, KERNEL_FOR_NAMES = (0.35, 1.0), (0.5, 2.0)
"""The embedding's share and the sharpness on text, which no labels may be there to choose. Rules go
by words, and wrong answers call for a smooth fit."""
WEAK_TABLE_SHARE = 0.3
WEAK_CONFIDENCE = 0.6
"""How sure such a model is until labels tell, on the way from guessing to certainty."""
BESIDE_SOURCES, BESIDE_NAMES = 0.5, 0.93
"""The same while it teaches itself. It must not drown the sources out, but names only start it off,
and soft targets would teach it nothing new."""
NAMES_KEPT = 0.3
"""The names' own part in each round's targets, which keeps a class from drifting off its name."""
FEATURE_POWER = 0.6
"""Of the features beside a row's weak labels, from whose like they were learned."""
WEAK_PRIORS = {"weak labels": 0.6, "boosted trees": 0.3, "linear model": 0.4, "class names": 0.07}
"""In proportion to the shares that those models have until labels tell."""
NAMES_WORTH = 5
"""With only so many rows in a typical class, the student learns less from them than a name says."""
FROM_LABELS_PRIOR, SHARE_DEVIATION, WEAK_GAIN_DEVIATION = 0.3, 0.35, 0.6
"""The share of the labels' own model, and how far shares and log gains are thought to stray."""

# Pairs

PAIR_CENTRES, PAIR_FEATURES = 800, 200
"""The rows that its kernels compare with, and how many of their leading functions it keeps."""
PAIR_KERNELS = ((0.3, 1.0), (0.3, 2.0), (2.0, 1.0), (8.0, 0.5))
"""A sharpness and a power of the spectrum each: nearly linear, the main axes alone, and local."""
PAIR_DEVIATIONS = (2.0, 6.0)
"""Of what the pairs add to a row's log odds, before they are seen."""
BASE_FACTOR, BASE_DEVIATION = 0.5, 0.4
"""The same for the factor on the scores that there are without pairs."""
PAIR_STAGES, PAIR_STEPS = (0.3, 1.0), 30
"""The pairs' weight rises in steps, so that the labels decide which class is which."""
PAIR_MISTAKES, LABEL_MISTAKES = 0.05, 0.05
"""What the fit allows for, which bounds the pull of any one term."""
PAIR_FOLDS, PAIRS_TO_CHOOSE = 5, 1_000
PAIRS_DOUBTED = 3.0
"""The log odds by which held-out pairs and labels must favour the pairs, or they are set aside."""
