"""Profiles: what the gate, tracker and counting rule assume of each kind of scene."""

from typing import Literal, get_args

ProfileName = Literal["table", "chute", "trawl", "net"]
PROFILE_NAMES: tuple[ProfileName, ...] = get_args(ProfileName)
