"""Authorisation, write rules, group commit, schemas, encryption, expiry, leases and the change log."""
