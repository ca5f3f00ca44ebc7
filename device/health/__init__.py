"""How the unit is: its sensors, its GPS, and what to tell people."""
