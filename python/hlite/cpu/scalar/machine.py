"""What the translator must know of cpp/kernels/scalar."""

from hlite.cpu.scalar.costs import MOST_ELEMENTS
from hlite.cpu.scalar.sums import sum_as_folds_do
from hlite.kernel.scalar.translator import Machine
from hlite.kernel.shortcuts import ROUND_TRIPS

FOR_LOOPS = Machine(MOST_ELEMENTS, ROUND_TRIPS, sum_as_folds_do)
FOR_FUNCTIONS = FOR_LOOPS._replace(most_elements=4096)
