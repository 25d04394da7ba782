-- The memories that their owner has put among the project's decisions, here or on a team server.
CREATE TABLE shares (
    memory_id INTEGER PRIMARY KEY REFERENCES memories ON DELETE CASCADE,
    -- Random, and known only here: whoever has it can withdraw the decision.
    key TEXT NOT NULL,
    -- '' until the project has taken it.
    decision_id TEXT NOT NULL
);

-- A shared memory is its owner's own statement, so it outlasts the exchanges that it was drawn from.
CREATE TRIGGER memory_shared AFTER INSERT ON shares BEGIN
    UPDATE memories SET origin = 'person' WHERE id = new.memory_id;
END;
