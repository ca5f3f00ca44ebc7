"""What the deck page and the dashboard share: the server, its guards, charts and the style."""
