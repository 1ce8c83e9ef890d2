"""People's acts and crashes in any order, judged by the same checks as the chaos run."""

import secrets
from decimal import Decimal

from hypothesis import Phase
from hypothesis import settings as hypothesis_settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule, run_state_machine_as_test

from tests.chaos.judge import Judge
from tests.chaos.world import Model, Person, Receiver
from tests.support.crashes import crashing_at, end_leases, take_over
from tests.support.missions import LocalApi, run_due, skip_back_offs

ANY = st.integers(0, 11)


class Night(RuleBasedStateMachine):
    def __init__(self, settings):
        super().__init__()
        self.model, self.sink = Model(slowest_sec=0), Receiver(slowest_sec=0)
        settings.PRIVATE_HOSTS = [self.model.host, self.sink.host]
        self.api = LocalApi.of_new_tenant(f"t{secrets.token_hex(4)}")
        self.person = Person([self.api], self.model, self.sink, seed=0)
        self.person.set_up()
        self.held = {}  # the jobs that are paused or stopped, and what each had caused by then

    def pick(self, place):
        jobs = list(self.person.launched.items())
        return jobs[place % len(jobs)]

    def caused_by(self, job):
        return self.model.bills[job], sum(f"Job {job}," in effect for effect in self.sink.effects().elements())

    @initialize()
    def begin(self):
        self.person.launch()
        run_due()

    @rule()
    def launch(self):
        self.person.launch()

    @rule()
    def work(self):
        skip_back_offs()
        take_over()

    @rule(
        at=st.integers(1, 7),
        statement=st.sampled_from(["INSERT", "UPDATE", 'INSERT INTO "journal']),
        decide=st.booleans(),
    )
    def crash(self, at, statement, decide):
        if decide:
            self.decide(twice=False)
        end_leases()
        with crashing_at(at, statement):
            run_due()

    @rule(twice=st.booleans())
    def decide(self, twice):
        for card in self.api.cards():
            if card["kind"] != "budget":
                self.person.doubles = int(twice)
                self.person.attend_to(card)

    @rule(place=ANY, verb=st.sampled_from(["pause", "resume", "resume", "stop"]))
    def steer(self, place, verb):
        job, mission_id = self.pick(place)
        status = self.api.request("POST", f"/missions/{mission_id}/{verb}").status_code
        assert status in (200, 409)
        if status == 200 and verb == "resume":
            self.held.pop(job, None)
        elif status == 200:
            self.held[job] = self.caused_by(job)

    @rule(cents=st.sampled_from([0, 2, 4, 50]))
    def change_ceiling(self, cents):
        self.model.ceiling = round(self.model.bill, 2) + Decimal(cents) / 100
        self.api.patch("/tenant", budget_usd=str(self.model.ceiling))

    @rule(place=ANY, cents=st.sampled_from([0, 2, 200]))
    def change_budget(self, place, cents):
        job, mission_id = self.pick(place)
        self.person.budgets[job] = round(self.model.bills[job], 2) + Decimal(cents + 1) / 100
        self.api.patch(f"/missions/{mission_id}", budget_usd=str(self.person.budgets[job]))

    @invariant()
    def a_paused_or_stopped_mission_does_nothing(self):
        assert {job: self.caused_by(job) for job in self.held} == self.held

    def teardown(self):
        with self.model, self.sink:
            self.change_ceiling(500)
            for mission in self.api.all("/missions?status=paused"):
                self.api.post(f"/missions/{mission['id']}/resume")
            self.work()
            while cards := self.api.cards():
                for card in cards:
                    self.person.attend_to(card)
                self.work()
            assert {check: found for check, found in Judge(self.person).violations().items() if found} == {}


def test_no_order_of_decisions_crashes_and_budget_changes_breaks_a_promise(transactional_db, settings):
    few = hypothesis_settings(max_examples=7, stateful_step_count=20, phases=[Phase.generate])
    run_state_machine_as_test(lambda: Night(settings), settings=few)
