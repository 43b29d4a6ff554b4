"""What the drivers of all frameworks have in common."""

import uuid

from adapters.shop import Shop


def new_id():
    return f"call_{uuid.uuid4().hex}"


class Driver:
    """The shop behind one framework, with a scripted model.

    `turn(chat, text, *steps)` gives what the model got for each call. A step is a tool's name with its arguments, or a
    list of those that the model sends together. `answers` are a person's, through the framework's own approval.
    """

    def __init__(self, policy, answers=(), chats=None, **options):
        self.policy, self.options, self.shop = policy, options, Shop(self.failure)
        self.answers, self.asked = list(answers), []
        # What the framework keeps of each chat. It outlasts a restart.
        self.chats = {} if chats is None else chats

    def answer(self, question):
        self.asked.append(question)
        return self.answers.pop(0)

    @staticmethod
    def numbered(steps):
        """Each step as a list of (id, tool, arguments)."""
        together = [step if isinstance(step, list) else [step] for step in steps]
        return [[(new_id(), *call) for call in calls] for calls in together]

    @staticmethod
    def in_order(turns, outputs):
        return [outputs[id] for calls in turns for id, _, _ in calls]
