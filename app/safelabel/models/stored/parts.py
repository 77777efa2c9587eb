"""Every class that a stored model may hold, by its tag.

The tags and the classes' field names are the stored format. To change one, raise
`archive.FORMAT` and keep a reader for the format before.
"""

from safelabel.extra_encoder import ExtraEncoder
from safelabel.learning.audit.kept_rows import KeptRows
from safelabel.learning.auto.candidates.exact_ridge import RidgeTerm
from safelabel.learning.auto.candidates.kernels.gaussian_sum import GaussianSum
from safelabel.learning.auto.candidates.kernels.term import KernelPart, KernelTerm, Smoother
from safelabel.learning.auto.candidates.likeness import Likeness
from safelabel.learning.auto.candidates.linear import LinearTerm
from safelabel.learning.auto.candidates.trees import Trees
from safelabel.learning.auto.geometry.neighbourhood import Neighbourhood, NodeAverage
from safelabel.learning.auto.geometry.views import View
from safelabel.learning.auto.model import AutoModel, Departure, Mixture, Twin
from safelabel.learning.auto.preparation import Scales
from safelabel.learning.centres import Centres
from safelabel.learning.evaluation.calibration import Calibration
from safelabel.learning.evaluation.decisions import TrackRecord
from safelabel.learning.familiarity import Familiarity
from safelabel.learning.novelty import Metric, Novelty
from safelabel.learning.numerics.cells import Cells
from safelabel.learning.numerics.tree_sum import TreeSum
from safelabel.learning.paper.corrections import NearestCorrection
from safelabel.learning.paper.influence import GraphSystem, LandmarkInfluence, LinearInfluence
from safelabel.learning.paper.kernels import Expansion, Kernel
from safelabel.learning.paper.model import Classifier, KernelModel
from safelabel.learning.scaling import Scaler
from safelabel.models.artifact import Artifact, Header
from safelabel.models.reference import Reference
from safelabel.sentences.encoder import EncoderId
from safelabel.tabular.column_reference import ColumnReference
from safelabel.tabular.encoder import Encoder
from safelabel.tabular.features.categories import Category
from safelabel.tabular.features.dates import Date
from safelabel.tabular.features.gaps import Gap
from safelabel.tabular.features.numbers import Numbers, Tails
from safelabel.tabular.features.spelling import Spelling
from safelabel.tabular.features.text import Pieces, Text, Tokeniser
from safelabel.tabular.features.times import TimeOfDay
from safelabel.tabular.features.vectors import Vector
from safelabel.tabular.gauges import Levels, NewWords, Ranges

PARTS: dict[str, type] = {
    "model": Artifact,
    "header": Header,
    "kept_rows": KeptRows,
    "scaler": Scaler,
    "familiarity": Familiarity,
    "calibration": Calibration,
    "centres": Centres,
    "novelty": Novelty,
    "metric": Metric,
    "track_record": TrackRecord,
    # What traffic is compared with
    "reference": Reference,
    "column_reference": ColumnReference,
    "ranges": Ranges,
    "levels": Levels,
    "new_words": NewWords,
    # Columns
    "encoder": Encoder,
    "numbers": Numbers,
    "tails": Tails,
    "category": Category,
    "date": Date,
    "text": Text,
    "tokeniser": Tokeniser,
    "pieces": Pieces,
    "vector": Vector,
    "gap": Gap,
    "time_of_day": TimeOfDay,
    "extra_encoder": ExtraEncoder,
    "spelling": Spelling,
    "sentence_encoder": EncoderId,
    # The default learner
    "auto": AutoModel,
    "twin": Twin,
    "scales": Scales,
    "mixture": Mixture,
    "departure": Departure,
    "trees": Trees,
    "tree_sum": TreeSum,
    "linear_term": LinearTerm,
    "ridge_term": RidgeTerm,
    "likeness": Likeness,
    "kernel_term": KernelTerm,
    "kernel_part": KernelPart,
    "smoother": Smoother,
    "gaussian_sum": GaussianSum,
    "node_average": NodeAverage,
    "neighbourhood": Neighbourhood,
    "cells": Cells,
    "view": View,
    # The paper's methods
    "paper": KernelModel,
    "classifier": Classifier,
    "expansion": Expansion,
    "kernel": Kernel,
    "nearest_correction": NearestCorrection,
    "linear_influence": LinearInfluence,
    "landmark_influence": LandmarkInfluence,
    "graph_system": GraphSystem,
}
