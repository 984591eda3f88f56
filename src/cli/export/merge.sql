\.

ANALYZE nameguard_export;

-- What the gateway knows of each row that still has the name. A scan can meet a session twice.
CREATE TEMPORARY VIEW nameguard_known AS
SELECT project_id, id, max(source) AS source, max(revision) AS revision,
    decode(name_hex, 'hex') AS name
FROM nameguard_export
GROUP BY project_id, id, name_hex;

-- Older APIs store a name untrimmed. These are the characters that Python's strip takes.
CREATE TEMPORARY VIEW nameguard_streams AS
SELECT project_id, id, tags, convert_to(btrim(name,
    U&'\0009\000A\000B\000C\000D\001C\001D\001E\001F\0020\0085\00A0\1680\2000\2001\2002'
    '\2003\2004\2005\2006\2007\2008\2009\200A\2028\2029\202F\205F\3000'), 'UTF8') AS name
FROM session_streams;

WITH exported AS (
    SELECT * FROM nameguard_known WHERE source NOT IN ('automatic', 'replaced')
), stamped AS (
    UPDATE nameguard_streams AS stream
    SET tags = coalesce(nullif(stream.tags, 'null'), '{}') || jsonb_build_object(
        'ag.name.source', 'manual',
        'ag.name.rev', greatest(exported.revision, (stream.tags -> 'ag.name.rev')::numeric + 1)
    )
    FROM exported
    WHERE (stream.project_id, stream.id, stream.name) = (exported.project_id, exported.id, exported.name)
        AND (stream.tags ->> 'ag.name.source' = 'manual'
            AND (stream.tags -> 'ag.name.rev')::numeric >= exported.revision) IS NOT TRUE
    RETURNING 1
)
SELECT
    (SELECT count(*) FROM stamped) AS "stamped",
    (SELECT count(*) FROM exported) - (SELECT count(*) FROM stamped)
        AS "renamed, deleted or stamped before";

WITH lifted AS (
    UPDATE nameguard_streams AS stream
    SET tags = stream.tags - 'ag.name.source'
    FROM nameguard_known AS known
    WHERE (stream.project_id, stream.id, stream.name) = (known.project_id, known.id, known.name)
        AND known.source = 'automatic'
        AND stream.tags ->> 'ag.name.source' = 'manual'
        AND coalesce((stream.tags -> 'ag.name.rev')::numeric, 0) >= known.revision
    RETURNING 1
)
SELECT count(*) AS "wrong stamps lifted" FROM lifted;

-- `nameguard audit`, with a key of each of these projects, judges the rest.
SELECT project_id AS "project",
    count(*) FILTER (WHERE known.source IS NULL) AS "named and never judged",
    count(known.source) AS "stamped without proof"
FROM nameguard_streams AS stream LEFT JOIN nameguard_known AS known USING (project_id, id, name)
WHERE name <> '' AND (known.source LIKE 'unproven%'
    OR known.source IS NULL AND stream.tags ->> 'ag.name.source' IS DISTINCT FROM 'manual')
GROUP BY project_id
ORDER BY project_id;

DROP VIEW nameguard_known, nameguard_streams;
COMMIT;
