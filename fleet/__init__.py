"""The shore: its database, exports and enrolment."""
