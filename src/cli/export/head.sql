-- Hands nameguard's protected names over to Agenta's own guard. Run it with psql on Agenta's core
-- database. It is one transaction, and running it again changes nothing.
\set ON_ERROR_STOP on
-- A file that was cut short lacks the end of this block, which makes psql fail.
\if true
BEGIN;

CREATE TEMPORARY TABLE nameguard_export (
    project_id uuid NOT NULL,
    id uuid NOT NULL,
    source text NOT NULL,
    -- The least to stamp with or, for an automatic name, the least at which to lift a stamp.
    revision numeric,
    name_hex text NOT NULL
) ON COMMIT DROP;

-- Each name is its UTF-8 in hexadecimal, so that none can be taken for SQL or a psql command.
COPY nameguard_export FROM STDIN;
