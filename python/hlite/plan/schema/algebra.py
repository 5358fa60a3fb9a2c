"""The CPU's products and sampling."""

from hlite.lower.views import View
from hlite.plan.schema import Separate, Step
from hlite.plan.schema.epilogue import Epilogue


class Dot(Step):
    """Both operands are broadcast to the output's axes, followed by the summed ones."""

    out: Separate
    lhs: View
    rhs: View
    epilogue: Epilogue | None


class Multinomial(Step):
    samples: Separate
    logits: View
    seed: View
