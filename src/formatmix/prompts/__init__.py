"""What pool models and judges are asked: a folder of templates for each language, and the reading of replies."""

from formatmix.prompts.replies import Reasoned, ask_json
from formatmix.prompts.templates import Prompts, unescape

__all__ = ["Prompts", "Reasoned", "ask_json", "unescape"]
