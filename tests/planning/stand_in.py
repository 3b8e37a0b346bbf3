"""A scripted model that makes every trip it is allowed, and gives each workflow the same day."""

import json
import re
from itertools import cycle, islice

from tests.llm.server import answer_for, schema_of

TEXTS = {
    "reason": "expected there at this hour, and it is on the way",
    "likes": "meals with friends, evening walks and the weekend market",
    "avoids": "crowded malls, the gym and late nights",
    "weekday": "up at 6:40, at work 8:15 to 16:45, in bed by 22:50",
    "weekend": "up at 8:10, family lunch at 13:00, in bed by 23:20",
}
MINUTES = {"sleep": 410, "home": 90, "work": 420, "shop": 25, "errands": 15}


def form_of(request):
    return request["response_format"]["json_schema"]["name"]


def ordinary_answer(request):
    question = request["messages"][-1]["content"]
    steps = _rest_of_day(question)
    wanted = schema_of(request)["properties"]
    reply = json.loads(answer_for(request)) | TEXTS | steps[0] | {"choice": 1, "steps": steps}
    if "steps" in wanted:
        keys = wanted["steps"]["items"]["properties"]
        reply["steps"] = [{key: (TEXTS | step | {"place": 1})[key] for key in keys} for step in steps]
    return json.dumps({key: reply[key] for key in wanted})


def _rest_of_day(question):
    moment = re.search(r"So far: (.*)\nNow: (\d\d):(\d\d). Trips left: (\d+)", question)
    if not moment:
        return [{}]
    done = moment[1].count(" to ")
    first = "work" if "employment: employed" in question and "Today: weekday" in question else "shop"
    outings = [first, *islice(cycle(["errands", "shop"]), 30)][max(done - 2, 0) :][
        : max(int(moment[4]) - 1, 0)
    ]
    names = ["sleep", "home"][done:] + outings + ["home"] * (int(moment[4]) > 0)
    steps = [{"intention": name, "minutes": MINUTES[name]} for name in names or ["home"]]
    taken = 60 * int(moment[2]) + int(moment[3]) + sum(step["minutes"] + 20 for step in steps[:-1])
    steps[-1]["minutes"] = max(22 * 60 - taken, 5)
    return steps
