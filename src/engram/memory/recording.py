"""Gathers messages into exchanges, storing each message once however often and wherever it is met."""

from dataclasses import dataclass, field

from engram.core.redaction import redact, without_private
from engram.memory import index
from engram.memory.exchanges import Exchange, Part, drop_if_empty
from engram.memory.memories import digest
from engram.memory.placing import Exclusions, Place, Placer, settle
from engram.sources.transcripts.injected import own_words, without_recalled
from engram.sources.transcripts.records import Call, Message
from engram.store.database import Store

# An agent left to work for hours goes on in a new exchange after this many messages.
_MOST_PARTS = 200


@dataclass
class Tally:
    conversations: set[int] = field(default_factory=set)
    exchanges: set[int] = field(default_factory=set)
    extended: set[int] = field(default_factory=set)
    moved: set[int] = field(default_factory=set)
    excluded: set[tuple[str, str]] = field(default_factory=set)


@dataclass
class Recorder:
    """Records one file. Call `add` and then `flush` inside a transaction."""

    store: Store
    placer: Placer
    exclusions: Exclusions
    tally: Tally
    # Stand in for a conversation's id and a message's time, where the format has none.
    file_key: str
    file_time: int
    # The project that the user named, and whether what is stored in another is to move there.
    project: str | None
    moving: bool
    _open: dict[int, Exchange] = field(default_factory=dict)
    _changed: set[int] = field(default_factory=set)
    _places: dict[str, Place | None] = field(default_factory=dict)
    _conversations: dict[str, tuple[int, int]] = field(default_factory=dict)

    def add(self, agent: str, message: Message, latest: dict[str, int]) -> None:
        """`latest` holds the key of each conversation's last message in this file."""
        said = own_words(message.text) if message.role == "user" else without_recalled(message.text).strip()
        if not (said or message.calls) or not self._place(message):
            return
        previous = latest.get(message.conversation, 0)
        if said:
            # A message with no id is known by all that came before it.
            key = latest[message.conversation] = digest(
                agent, message.lineage, message.id or previous, message.role, said
            )
            if not (known := self.store.rows("SELECT exchange_id FROM messages WHERE key = ?", (key,))):
                self._add_new(agent, message, redact(without_private(said)).strip(), key, previous)
            elif self.moving and known[0][0]:
                self._move(agent, message, known[0][0])
            previous = key
        if message.calls and (exchange := self._exchange_of(previous)):
            self._add_calls(exchange, message)

    def flush(self) -> None:
        for exchange_id in sorted(self._changed):
            self._open[exchange_id].save(self.store)
        # Another process may write between two transactions, so nothing read in one is trusted in the next.
        self._open.clear()
        self._changed.clear()
        self._conversations.clear()

    def _add_new(self, agent: str, message: Message, text: str, key: int, previous: int) -> None:
        earlier = self._exchange_of(previous) if message.role == "assistant" else None
        # The answer to a forgotten or wholly private prompt would give it away.
        if (message.role == "assistant" and previous and not earlier) or (message.role == "user" and not text):
            self.store.execute("INSERT INTO messages VALUES (?, NULL)", (key,))
            return
        if earlier and len(earlier.parts) < _MOST_PARTS and self._continues(earlier, agent, message, previous):
            exchange = earlier
            self.tally.extended.add(exchange.id)
        else:
            project_id, conversation_id = self._conversation(agent, message)
            at = message.at or self.file_time
            exchange = Exchange.begin(self.store, project_id, conversation_id, at, redact(message.branch))
            self._open[exchange.id] = exchange
            self.tally.exchanges.add(exchange.id)
            if earlier and len(earlier.parts) < _MOST_PARTS:
                # A fork answers the same prompt in another way.
                exchange.parts += [part for part in earlier.parts if part.role == "user"]
        if text:
            exchange.parts.append(Part(message.role, redact(message.speaker), message.id, text))
        exchange.tip = key
        self._changed.add(exchange.id)
        self.tally.conversations.add(exchange.conversation_id)
        self.store.execute("INSERT INTO messages VALUES (?, ?)", (key, exchange.id))

    def _continues(self, exchange: Exchange, agent: str, message: Message, previous: int) -> bool:
        return exchange.tip == previous or exchange.conversation_id == self._conversation(agent, message)[1]

    def _add_calls(self, exchange: Exchange, message: Message) -> None:
        before = len(exchange.tools), dict(exchange.files)
        for call in message.calls:
            if call.tool and (tool := redact(call.tool)) not in exchange.tools:
                exchange.tools.append(tool)
            for path in self._paths(call, self._folder(message)):
                exchange.files[path] = call.edits or exchange.files.get(path, False)
        if before != (len(exchange.tools), exchange.files):
            self._changed.add(exchange.id)

    def _paths(self, call: Call, folder: str) -> list[str]:
        paths = [path.replace("\\", "/") for path in call.paths]
        inside = f"{folder.rstrip('/')}/" if folder else ""
        return [
            redact(path.removeprefix(inside).removeprefix("./")) for path in paths if not self.exclusions.has_path(path)
        ]

    def _exchange_of(self, key: int) -> Exchange | None:
        exchange_id = self.store.value("SELECT exchange_id FROM messages WHERE key = ?", (key,))
        if exchange_id and exchange_id not in self._open:
            self._open[exchange_id] = Exchange.load(self.store, exchange_id)
        return self._open.get(exchange_id)

    def _folder(self, message: Message) -> str:
        return message.folder.replace("\\", "/").replace("\0", "") or self.placer.folder_behind(message.folder_alias)

    def _place(self, message: Message) -> Place | None:
        """Where the message's conversation belongs; None if it is excluded."""
        if message.conversation not in self._places:
            folder = self._folder(message)
            guess = self.placer.guess(folder, message.remote)
            # A name given once says nothing of where the folder's other conversations belong.
            place = Place(self.project) if self.project else guess
            if self.exclusions.has_path(folder) or any(
                self.exclusions.has_project(each.project) for each in (guess, place)
            ):
                self.tally.excluded.add((self.file_key, message.conversation))
                self._places[message.conversation] = None
            else:
                self._places[message.conversation] = place
        return self._places[message.conversation]

    def _conversation(self, agent: str, message: Message) -> tuple[int, int]:
        """The ids of the project and of the conversation, which are created if new."""
        if message.conversation not in self._conversations:
            place = self._place(message)
            assert place
            identity = (settle(self.store, place), agent, message.conversation or self.file_key)
            known = self.store.value(
                "SELECT id FROM conversations WHERE project_id = ? AND agent = ? AND key = ?", identity
            )
            row = (*identity, redact(self._folder(message)), message.delegated)
            created = known or self.store.execute("INSERT INTO conversations VALUES (NULL, ?, ?, ?, ?, ?)", row)
            self._conversations[message.conversation] = identity[0], created
        return self._conversations[message.conversation]

    def _move(self, agent: str, message: Message, exchange_id: int) -> None:
        exchange = self._open.get(exchange_id) or Exchange.load(self.store, exchange_id)
        if exchange.project_id == settle(self.store, Place(self.project or "")):
            return
        left = exchange.conversation_id
        index.remove(self.store, exchange.project_id, [f"e{exchange_id}"])
        exchange.project_id, exchange.conversation_id = self._conversation(agent, message)
        sql = "UPDATE exchanges SET project_id = ?, conversation_id = ? WHERE id = ?"
        self.store.execute(sql, (exchange.project_id, exchange.conversation_id, exchange_id))
        drop_if_empty(self.store, left)
        self._open[exchange_id] = exchange
        self._changed.add(exchange_id)
        self.tally.moved.add(exchange_id)
