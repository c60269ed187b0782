"""The ledger of what a site has delivered, and the rules by which its rows come and go."""
