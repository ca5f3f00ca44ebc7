"""What the counter keeps on the SD card, and what it does when the card is full."""
