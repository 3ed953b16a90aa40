-- What each step changed, by the syntax of its code.
--
-- The change counts from the nearest valid ancestor, so the step that mends a crash has it all.
-- method_size: the nodes of syntax added to or removed from code that is in use.
-- other_size: the same for constants, logging, assertions, lines of comment and unused code.
-- method_share: method_size / both; 0 for a change of layout or names alone; NULL for no change.
-- unused: the new files, classes and functions that nothing in the editable code refers to.
WITH changes AS (
    SELECT run_id, unnest(from_json(
        code_figures(run_id)::JSON -> 'steps',
        '[{"step": "BIGINT", "changed": "BOOLEAN", "method": "BIGINT", "other": "BIGINT",
            "unused": ["VARCHAR"]}]'
    )) AS change
    FROM runs
)
SELECT
    run_id, change.step AS step, change.method AS method_size, change.other AS other_size,
    if(change.changed, method_size / greatest(1, method_size + other_size), NULL) AS method_share,
    change.unused AS unused
FROM changes
ORDER BY run_id, step
