from nightshift.health.models import Heartbeat, Probe, Uptime
from nightshift.hives.models import Hive, Post
from nightshift.payments.models import Payment
from nightshift.report.models import Morning, Narration, ReportHour, Settled, Visit
from nightshift.schedules.models import Schedule, Slot
from nightshift.ticks.models import Autopilot, Considered

__all__ = ["Autopilot", "Considered", "Hive", "Morning", "Narration", "Payment", "Post", "ReportHour"]
__all__ += ["Heartbeat", "Probe", "Schedule", "Settled", "Slot", "Uptime", "Visit"]
