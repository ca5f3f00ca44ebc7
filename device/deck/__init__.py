"""The fisher's page. It leaves numpy and OpenCV unloaded: a small Pi has little memory."""
