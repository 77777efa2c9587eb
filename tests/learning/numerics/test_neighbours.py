import json
import os
import subprocess
import sys

from tests.support.api import ROOT

SCRIPT = """
import json, os, numpy
from threadpoolctl import threadpool_info
from safelabel.learning.numerics.neighbours import load_faiss

def kernels():
    return [each["architecture"] for each in threadpool_info() if "architecture" in each]

before = kernels()
load_faiss()
print(json.dumps([before, kernels(), os.environ.get("OPENBLAS_CORETYPE")]))
"""


def test_faiss_gets_no_older_kernels_than_numpy_and_the_environment_is_left_alone():
    output = subprocess.check_output([sys.executable, "-c", SCRIPT], cwd=ROOT)
    before, after, setting = json.loads(output)

    assert ("Prescott" in after) == ("Prescott" in before)
    assert setting == os.environ.get("OPENBLAS_CORETYPE")
