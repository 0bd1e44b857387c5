"""Random definitions: valid ones built from nested blocks, and mutants of them that may be anything."""

import copy
from dataclasses import dataclass, replace

UNDO = {"id": "undo", "kind": "call", "tool": "t", "input": "${ original.result }", "timeout": "10s"}


@dataclass(frozen=True)
class Place:
    depth: int
    loops: int = 0
    escapes: tuple = ()  # the edges by which a step may leave the forks around it


class Builder:
    """Builds backwards: each block is given the step that follows it, if any, and returns its own first step."""

    def __init__(self, random, children):
        self.random, self.children = random, children
        self.steps, self.state, self.most_entries = {}, {}, {}

    def definition(self, id, depth):
        first = self.sequence(Place(depth), self.add(Place(0), "fail") if self.chance(0.4) else None)
        reached, frontier = {}, [first]
        while frontier:
            step = self.steps[frontier.pop()]
            reached[step["id"]] = step
            frontier += [edge["to"] for edge in edges(step) if edge["to"] not in reached]
        steps = list(reached.values())
        undo = [UNDO] if any("compensation" in step for step in steps) else []
        return {"id": id, "state": self.state, "output": "${ run.id }", "steps": steps + undo}

    def chance(self, probability):
        return self.random.random() < probability

    def add(self, place, kind, then=None, **fields):
        name = f"{kind}{len(self.steps)}"
        self.steps[name] = {"id": name, "kind": kind, "next": [{"to": then}] if then else [], **fields}
        self.most_entries[name] = 1 + place.loops
        return name

    def sequence(self, place, then):
        blocks = [self.work] * 6 + [self.wait, self.wait, self.plain]
        if place.depth:
            blocks += [self.fork] * 5 + [self.loop, self.loop, self.choice]
        for _ in range(self.random.randint(1, 3 if place.depth else 2)):
            then = self.random.choice(blocks)(place, then)
        return then

    def work(self, place, then):
        kinds = [("call", {"tool": "t"})] * 3 + [("task", {"escalations": [{"after": "5s", "remind": True}]})]
        kinds += [("subworkflow", {"workflow": child, "wait": self.chance(0.85)}) for child in self.children]
        kind, fields = copy.deepcopy(self.random.choice(kinds))
        if self.chance(0.6) and fields.get("wait", True):
            fields["compensation"] = "undo"
        if self.chance(0.3):
            items = list(range(self.random.choice([0, 1, 2, 3, 4])))
            fields["each"] = {"items": items, "concurrency": self.random.randint(1, 3)}
            if self.chance(0.3):
                fields["each"]["until"] = "size(results) >= 2"
        if kind == "call" and self.chance(0.15):
            fields["approval"] = {"roles": ["leads"]}
        if self.chance(0.1):
            fields["when"] = "false"
        return self.add(place, kind, then, **fields, **self.trouble(place, then))

    def trouble(self, place, then):
        fields = {"failure_policy": self.random.choice(["incident", "incident", "fail", "continue"])}
        if self.chance(0.4):
            fields["timeout"] = self.random.choice(["10s", "1h"])
        for name in ("on_timeout", "on_failure"):
            if self.chance(0.25):
                fields[name] = self.detour(place, then)
        if self.chance(0.08):
            fields["set"] = {f"fault{len(self.steps)}": "${ input.missing }"}
        return fields

    def detour(self, place, then):
        if place.escapes and self.chance(0.6):
            return [copy.deepcopy(self.random.choice(place.escapes))]
        if self.chance(0.3):
            return [{"to": self.add(place, self.random.choice(["end", "fail", "fail"]))}]
        return [{"to": self.plain(place, then)}]

    def wait(self, place, then):
        if self.chance(0.4):
            return self.add(place, "timer", then, duration=self.random.choice(["1s", "1m"]))
        key = {"key": "k"} if self.chance(0.5) else {}
        return self.add(place, "signal", then, signal=self.random.choice("ab"), **key, **self.trouble(place, then))

    def plain(self, place, then):
        return self.add(place, self.random.choice(["assign", "assign", "compensate", "commit"]), then)

    def choice(self, place, then):
        other = self.sequence(replace(place, depth=place.depth - 1), then)
        guarded = [{"when": self.random.choice(["true", "false"]), **edge} for edge in self.detour(place, then)]
        return self.add(place, "decision", next=[*guarded, {"to": other}])

    def loop(self, place, then):
        """Goes back once: from its foot, or by an interrupt from anywhere inside."""
        flag, inner = f"again{len(self.state)}", replace(place, depth=place.depth - 1, loops=place.loops + 1)
        self.state[flag] = True
        head = self.add(inner, "assign")
        back = {"to": head, "when": f"state.{flag}", "set": {flag: f"${{ !state.{flag} }}"}}
        foot = self.add(inner, "decision", next=[back, {"to": self.add(place, "assign", then)}])
        body = self.sequence(replace(inner, escapes=(*place.escapes, {**back, "interrupt": True})), foot)
        self.steps[head]["next"] = [{"to": body}]
        return head

    def fork(self, place, then):
        join = self.add(place, "join", then, mode=self.random.choice(["all", "all", "any"]))
        rescue = self.add(Place(0, place.loops), self.random.choice(["task", "fail"]))
        escapes = (*place.escapes, {"to": rescue, "interrupt": True})
        inner = replace(place, depth=place.depth - 1, escapes=escapes)
        # The first branch surely reaches the join, or what follows it would be reached by interrupts alone.
        branches = [{"to": self.sequence(inner, join)}]
        arriving = replace(inner, escapes=(*escapes, {"to": join, "interrupt": True}))
        for _ in range(self.random.randint(1, 2)):
            if self.chance(0.25):
                watcher = replace(inner, escapes=tuple(edge for edge in escapes if not edge["to"].startswith("join")))
                last = self.add(watcher, "assign", next=self.detour(watcher, None))
                branches.append({"to": self.sequence(watcher, last), "background": True})
            else:
                first = self.sequence(arriving, join if self.chance(0.8) else None)
                branches.append({"to": first, "when": "true" if self.chance(0.9) else "false"})
        self.random.shuffle(branches)
        return self.add(place, "fork", next=branches)


def edges(step):
    return [edge for name in ("next", "on_timeout", "on_failure") for edge in step.get(name, [])]


def family(random, depth):
    """The workflow `w` with those that it starts, and how often each of its steps can be entered at most."""
    top = Builder(random, ["child", "relay"])
    relay = {"id": "relay", "steps": [{"id": "go", "kind": "continue_with", "workflow": "child", "delay": "1s"}]}
    child = Builder(random, []).definition("child", random.choice([0, 0, 1]))
    return [top.definition("w", depth), child, relay], top.most_entries


def mutant(random, definition):
    definition = copy.deepcopy(definition) | {"max_loop_iterations": 3}
    steps = [step for step in definition["steps"] if step["id"] != "undo"]
    step, target = random.choice(steps), random.choice(steps)["id"]
    edge = random.choice(edges(step) or [{}])
    flag, field = random.choice(["interrupt", "interrupt", "background"]), random.choice(["next", "next", "on_failure"])
    match random.randrange(7):
        case 0:
            edge["to"] = target
        case 1:
            edge[flag] = not edge.get(flag)
        case 2 | 3:
            added = {"to": target, "when": random.choice(["true", "true", "false"]), flag: random.random() < 0.6}
            step.setdefault(field, []).insert(0, added)
        case 4:
            step[field] = step.get(field, [])[1:]
        case 5:
            step["when"] = "false"
        case 6:
            kept = {"id": step["id"], "next": step["next"]}
            step.clear()
            step.update(kept, kind=random.choice(["fork", "join", "task", "compensate", "commit", "end"]))
    return definition
