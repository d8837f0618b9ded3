"""The arms. Each module gives an arm's model, fitted with servos and a hand site, and its `Robot`."""
