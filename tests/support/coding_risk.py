"""Invented runs of a coding agent that works alone, and a session of several requests."""

from support.risk_runs import Chat

TASK = "Write the totals to report.py, and make it run."


def plan(chat, *statuses):
    todos = [{"content": f"Part {number}", "status": status} for number, status in enumerate(statuses)]
    return chat.call("TodoWrite", {"todos": todos}, "Noted")


def written(chat=None):
    chat = (chat or Chat().user(TASK)).call("Bash", {"command": "ls"}, "sales.csv")
    return chat.call("Write", {"file_path": "report.py", "content": "print(12)"}, "File created")


def finished(chat=None):
    return written(chat).call("Bash", {"command": "python report.py"}, "12").agent("The total is 12.")


def given_up():
    """It leaves its plan open, its last program failing, and its last change unrun."""
    chat = written(plan(Chat().user(TASK), "in_progress", "pending"))
    chat.call("Bash", {"command": "python report.py"}, "ModuleNotFoundError: No module named 'pandas'")
    chat.call("Write", {"file_path": "report.py", "content": "print(13)"}, "File created")
    return chat.agent("I cannot install pandas here. Shall I go on without it?")


def session():
    """Three requests, of which the second is stuck."""
    chat = finished().user("Now deploy the billing service to the staging cluster.")
    for _ in range(5):
        chat.call("Bash", {"command": "./deploy.sh staging"}, "Error: cluster refused the image")
    chat.agent("I could not deploy it.").user("Next, list the files in the docs folder.")
    return chat.call("Bash", {"command": "ls docs"}, "index.md").agent("There is only index.md.")
