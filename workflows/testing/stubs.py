"""A stand-in for a workflow that the one under test starts."""

from workflows.language.data import JsonObject


def definition(workflow: str) -> JsonObject:
    """It takes any input, and waits for the signal `completed` with its output, or `failed` with `{code, message}`."""
    return {
        "id": workflow,
        "steps": [
            {"id": "stub", "kind": "fork", "next": ["completed", "failed"]},
            {
                "id": "completed",
                "kind": "signal",
                "signal": "completed",
                "set": {"given": "${ result }"},
                "next": "end",
            },
            {"id": "failed", "kind": "signal", "signal": "failed", "set": {"given": "${ result }"}, "next": "fail"},
            {"id": "end", "kind": "end", "output": "${ state.given }"},
            {"id": "fail", "kind": "fail", "code": "${ state.given.code }", "message": "${ state.given.message }"},
        ],
    }
