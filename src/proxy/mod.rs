//! A plain reverse proxy as a tower service.
