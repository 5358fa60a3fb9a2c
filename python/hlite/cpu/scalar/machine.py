"""What the translator must know of cpp/kernels/scalar."""

from hlite.cpu.scalar.sums import sum_as_folds_do
from hlite.kernel.scalar.translator import Machine
from hlite.kernel.shortcuts import ROUND_TRIPS


def machine_for(most_elements: int) -> Machine:
    return Machine(most_elements, ROUND_TRIPS, sum_as_folds_do)


FOR_FUNCTIONS = machine_for(4096)
