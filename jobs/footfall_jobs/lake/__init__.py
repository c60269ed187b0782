"""What a site stores: declared tables and blobs, the catalog of deliveries, and migrations."""
