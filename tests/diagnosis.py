"""What `preheat doctor --json` said, in a form that tests can query."""

import json


class Diagnosis:
    def __init__(self, done):
        assert done.returncode in (0, 1, 3), done.stderr
        report = json.loads(done.stdout)
        self.role, self.findings, self.status = report["role"], report["findings"], done.returncode
        assert all(each["mend"] for each in self.findings if each["outcome"] == "FAULT")
        assert self.status == (
            1 if self.topics("FAULT") else 3 if self.topics("COULD_NOT_TELL") else 0
        )

    def __repr__(self):
        return "\n".join(" | ".join(each.values()) for each in self.findings)

    def topics(self, outcome):
        return {each["topic"] for each in self.findings if each["outcome"] == outcome}

    def on(self, topic, outcome):
        """The details and fixes of a topic's findings with this outcome. There must be one."""
        found = [
            f"{each['detail']} -> {each['mend']}"
            for each in self.findings
            if (each["topic"], each["outcome"]) == (topic, outcome)
        ]
        assert found, f"{topic} is not {outcome}:\n{self}"
        return "\n".join(found)

    def fault(self, topic):
        return self.on(topic, "FAULT")
