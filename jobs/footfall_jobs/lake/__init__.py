"""What a site stores: declared tables and blobs, the ledger of deliveries, and migrations."""
