"""Ways of questioning a model until a day is planned."""

from copb.planning.workflows.ablations import NoAttitude, NoControl, NoNorms
from copb.planning.workflows.chain_of_thought import ChainOfThought
from copb.planning.workflows.no_gravity import NoGravity
from copb.planning.workflows.paper import Paper
from copb.planning.workflows.planned_behaviour import PlannedBehaviour
from copb.planning.workflows.single import Single
from copb.planning.workflows.tree_of_thoughts import TreeOfThoughts
from copb.planning.workflows.vanilla import Vanilla
from copb.planning.workflows.workflow import Workflow

WORKFLOWS: dict[str, type[Workflow]] = {
    "copb": PlannedBehaviour,
    "paper": Paper,
    "no-attitude": NoAttitude,
    "no-norms": NoNorms,
    "no-control": NoControl,
    "single": Single,
    "cot": ChainOfThought,
    "tot": TreeOfThoughts,
    "vanilla": Vanilla,
    "no-gravity": NoGravity,
}
