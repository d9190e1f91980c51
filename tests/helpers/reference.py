"""A slow, plain second copy of the rules: the oracle for the engine. It imports none of it."""

from collections import Counter

FLIP, PASS = 0, 1
CARDS = "GBRSX"
WILD_LETTERS = {"greedy": "R", "sad": "S", "blank": "X"}
DECKS = {2: (9, 5), 3: (10, 5), 4: (14, 6), 5: (18, 7)}
REVIEWS = {
    "max_stack": 5,
    "hand_size": 5,
    "bad_stays": True,
    "good_stays": True,
    "owner_must_flip": "untouched",
}


def in_order(cards):
    return "".join(sorted(cards, key=CARDS.index))


def resolve_options(num_players, preset="standard", **given):
    options = {
        "num_players": num_players,
        "max_stack": None,
        "hand_size": 6 if num_players == 2 else 5,
        "bad_stays": False,
        "good_stays": False,
        "owner_must_flip": "always",
        "direction": "left",
        "wild_cards": (),
        "blank_effect": (),
        "greedy_to": "hand",
        "open_deck": False,
        "deck": DECKS[num_players],
        "goods_to_win": 4,
        "max_rounds": 200,
    }
    options |= (REVIEWS if preset == "reviews" else {}) | given
    if isinstance(options["blank_effect"], str):
        options["blank_effect"] = [options["blank_effect"]]
    return options


def full_deck(options):
    goods, bads = options["deck"]
    wilds = [WILD_LETTERS[name] for name in options["wild_cards"]]
    return ["G"] * (goods - len(wilds)) + ["B"] * bads + wilds


def deal(options, rng):
    """The hands of a new game. `rng` is a `random.Random`."""
    players, size = options["num_players"], options["hand_size"]
    cards = full_deck(options)
    certain = [card for card in cards if card not in "GB"] if players == 2 else []
    for card in certain:
        cards.remove(card)
    rng.shuffle(cards)
    cards = cards[: players * size - len(certain)] + certain
    rng.shuffle(cards)
    return [in_order(cards[seat * size : (seat + 1) * size]) for seat in range(players)]


class Game:
    """One game from a given position. Stacks are lists, top first."""

    def __init__(self, options, hands, owner, parties=None):
        self.options = options
        self.players = options["num_players"]
        self.hands = [list(hand) for hand in hands]
        self.parties = [list(party) for party in parties or [""] * self.players]
        dealt = Counter("".join(hands) + "".join(parties or []))
        self.left_out = list((Counter(full_deck(options)) - dealt).elements())
        self.round = 0
        self.winner = None
        self.past = []  # (owner, cards sent, flips) of each finished round
        self.met = Counter()  # the rules that came into play, so tests can show their reach
        self.start_round(owner)

    def start_round(self, owner):
        self.owner = self.to_act = owner
        self.phase = "build"
        self.stack = []
        self.sent = 0
        self.flips = []  # (seat, card) in this round

    def after(self, seat):
        return (seat + (1 if self.options["direction"] == "left" else -1)) % self.players

    def legal(self):
        if self.to_act is None:
            return []
        seat = self.to_act
        held = sorted({2 + CARDS.index(card) for card in self.hands[seat]})
        if self.phase == "keep":
            return held
        if self.phase == "build":
            full = len(self.stack) == self.options["max_stack"]
            return ([PASS] if self.stack else []) + ([] if full else held)
        if "R" in self.parties[seat]:
            return [FLIP]
        if seat == self.owner and all(flipper != seat for flipper, _ in self.flips):
            excused = self.options["owner_must_flip"] == "untouched" and self.flips
            return [FLIP, PASS] if excused else [FLIP]
        return [FLIP, PASS]

    def step(self, action, shuffle=list):
        """`shuffle` orders a hand for the owner's Sad: the kept card, then the deal."""
        assert action in self.legal()
        seat = self.to_act
        if self.phase == "keep":
            self.keep(seat, [CARDS[action - 2]])
            self.move_on()
        elif self.phase == "build" and action == PASS:
            self.phase, self.sent, self.to_act = "travel", len(self.stack), self.after(seat)
        elif self.phase == "build":
            self.hands[seat].remove(CARDS[action - 2])
            self.stack.append(CARDS[action - 2])
        elif action == PASS:
            self.move_on()
        else:
            self.flip(seat, shuffle)

    def flip(self, seat, shuffle):
        card = self.stack.pop(0)
        self.flips.append((seat, card))
        if "R" in self.parties[seat]:
            self.met["Greedy returns"] += 1
            self.pick_up(seat, "R")
        if card == "G":
            self.good(seat)
        elif card == "B":
            self.bad(seat)
        elif card == "R":
            self.greedy(seat)
        elif card == "S":
            self.sad(seat, shuffle)
        else:
            self.blank(seat)
        if self.winner is not None:
            self.to_act = None
        elif self.phase != "keep" and (card != "G" or not self.stack):
            self.move_on()

    def pick_up(self, seat, cards):
        for card in list(cards):
            self.parties[seat].remove(card)
            self.hands[seat].append(card)

    def guests(self, seat):
        """The Party without Greedy, which no effect moves."""
        return [card for card in self.parties[seat] if card != "R"]

    def good(self, seat):
        party = self.parties[seat]
        party.append("G")
        if "B" in party:
            self.met["Good on Bads"] += 1
            self.pick_up(seat, "B" if self.options["good_stays"] else "GB")
        if party.count("G") == self.options["goods_to_win"]:
            self.met["win"] += 1
            self.winner = seat

    def bad(self, seat):
        party = self.parties[seat]
        goods = party.count("G")
        if goods:
            self.met["Bad on both" if "B" in party else "Bad on Goods"] += 1
        party.append("B")
        if goods:
            self.pick_up(seat, "G" * goods + ("" if self.options["bad_stays"] else "B"))
        if party.count("B") == 3:
            self.met["third Bad"] += 1
            self.pick_up(seat, "BBB")

    def greedy(self, seat):
        if seat == self.owner:
            self.met["own Greedy"] += 1
            self.parties[seat].append("R")
            return
        self.hands[seat].append("R")
        party = self.parties[seat]
        self.met[f"Greedy on '{in_order(set(party))}'"] += 1
        if not party:
            return
        gift = "B" if "B" in party else "G"
        party.remove(gift)
        if self.options["greedy_to"] == "hand":
            self.hands[self.owner].append(gift)
        elif gift == "G":
            self.good(self.owner)
            self.met["win by a gift"] += self.winner is not None
        else:
            self.bad(self.owner)

    def sad(self, seat, shuffle):
        hand = self.hands[seat]
        if seat != self.owner:
            self.met[f"Sad on a hand of {min(len(hand), 2)}"] += 1
            if len(hand) >= 2:
                self.phase = "keep"
            else:
                self.keep(seat, hand)
            return
        self.met["own Sad"] += 1
        order = shuffle(hand)
        assert sorted(order) == sorted(hand)
        self.hands[seat] = [*order[:1], "S"]
        for card, receiver in zip(order[1:], self.receivers(len(order) - 1), strict=True):
            self.hands[receiver].append(card)

    def receivers(self, cards):
        """Who gets each card of the owner's Sad deal."""
        seats, seat = [], self.owner
        while len(seats) < cards:
            seat = self.after(seat)
            if seat != self.owner:
                seats.append(seat)
        return seats

    def keep(self, seat, kept):
        self.hands[self.owner] += (Counter(self.hands[seat]) - Counter(kept)).elements()
        self.hands[seat] = [*kept, "S"]
        self.phase = "travel"

    def blank(self, seat):
        for effect in self.options["blank_effect"]:
            self.met[effect] += 1
            if effect == "clear_party":
                self.pick_up(seat, self.guests(seat))
            elif effect == "clear_all_parties":
                for other in range(self.players):
                    self.pick_up(other, self.guests(other))
            elif effect == "swap_parties":
                other = self.after(seat)
                mine, theirs = self.guests(seat), self.guests(other)
                self.parties[seat] = theirs + ["R"] * self.parties[seat].count("R")
                self.parties[other] = mine + ["R"] * self.parties[other].count("R")
        self.hands[seat].append("X")

    def move_on(self):
        if self.stack and self.to_act != self.owner:
            self.to_act = self.after(self.to_act)
            return
        self.hands[self.owner] += self.stack
        self.past.append((self.owner, self.sent, self.flips))
        self.stack, self.sent, self.flips = [], 0, []
        self.round += 1
        if self.round == self.options["max_rounds"] or not any(self.hands):
            self.met["cut off" if any(self.hands) else "no cards"] += 1
            self.to_act = None
            return
        owner = self.after(self.owner)
        while not self.hands[owner]:
            self.met["owner skipped"] += 1
            owner = self.after(owner)
        self.start_round(owner)

    def rewards(self):
        if self.winner is None:
            return [0.0] * self.players
        loss = -1 / (self.players - 1)
        return [1.0 if seat == self.winner else loss for seat in range(self.players)]

    def snapshot(self):
        return {
            "hands": [in_order(hand) for hand in self.hands],
            "parties": [in_order(party) for party in self.parties],
            "stack": "".join(self.stack),
            "owner": self.owner,
            "to_act": self.to_act,
            "round": self.round,
            "winner": self.winner,
        }
