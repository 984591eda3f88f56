\.

ANALYZE nameguard_export;

WITH exported AS (
    SELECT project_id, id, decode(name_hex, 'hex') AS name, max(revision) AS revision
    FROM nameguard_export
    GROUP BY project_id, id, name_hex
), stamped AS (
    UPDATE session_streams AS stream
    SET tags = coalesce(nullif(stream.tags, 'null'), '{}') || jsonb_build_object(
        'ag.name.source', 'manual',
        'ag.name.rev', greatest(exported.revision, (stream.tags -> 'ag.name.rev')::numeric + 1)
    )
    FROM exported
    WHERE (stream.project_id, stream.id) = (exported.project_id, exported.id)
        -- Older APIs store a name untrimmed. These are the characters that Python's strip takes.
        AND exported.name = convert_to(btrim(stream.name,
            U&'\0009\000A\000B\000C\000D\001C\001D\001E\001F\0020\0085\00A0\1680\2000\2001\2002'
            '\2003\2004\2005\2006\2007\2008\2009\200A\2028\2029\202F\205F\3000'), 'UTF8')
        AND (stream.tags ->> 'ag.name.source' = 'manual'
            AND (stream.tags -> 'ag.name.rev')::numeric >= exported.revision) IS NOT TRUE
    RETURNING 1
)
SELECT
    (SELECT count(*) FROM stamped) AS "stamped",
    (SELECT count(*) FROM exported) - (SELECT count(*) FROM stamped)
        AS "renamed, deleted or stamped before";

COMMIT;
