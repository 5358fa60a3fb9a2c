"""Every race, in the order of the reports. Importing this imports no engine."""

from harness.race import Race
from races.models import Models
from races.products import Products
from races.programs import Awkward, Core, Eager, Library, Loops
from races.sampling import Sampling
from races.scripts import Scripts

_KINDS = Scripts, Core, Library, Loops, Eager, Models, Awkward, Products, Sampling
RACES: dict[str, Race] = {kind.name: kind() for kind in _KINDS}
