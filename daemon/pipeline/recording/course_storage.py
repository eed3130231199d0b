"""Build a monitor's tunnels from the journal, and store what they have come to know."""

from collections.abc import Mapping

from titerwatch.daemon.commands.courses import course_in_force
from titerwatch.daemon.config.monitor import Monitor
from titerwatch.daemon.journal.stores.courses import Scope
from titerwatch.daemon.journal.writer import Journal
from titerwatch.daemon.monitoring.book import AlarmBook
from titerwatch.daemon.monitoring.courses.watch import LONGEST_ABSENCE, CourseState, CourseWatch
from titerwatch.daemon.times import now


class StoredCourses:
    """The watch of each of a monitor's sources that has a course. Create and save it within a transaction."""

    def __init__(
        self,
        journal: Journal,
        book: AlarmBook,
        name: str,
        monitor: Monitor,
        units: Mapping[str, str],
        named: Mapping[str, str],
    ) -> None:
        """`units` are the live model's. `named` has each charted source's name in alarms."""
        self._journal, self._name = journal, name
        self._first_names = {source: journal.source_names().first(source) for source in named}
        self.watches: dict[str, CourseWatch] = {}  # by source
        remembered = journal.watching.recall("course", name, dict[str, CourseState])
        for source, first in self._first_names.items():
            entry = course_in_force(journal, name, monitor, first, units)
            if not (entry and entry.course):
                continue
            state = remembered.get(first, CourseState())
            if is_new := state.learned != entry.learned:
                state = CourseState(entry.learned)
            watch = self.watches[source] = CourseWatch(entry.course, book, name, named[source], state, monitor.phases)
            if is_new:
                watch.rest(now(), "a new course has been learned")
            self._catch_up(watch, Scope(name, first if len(named) > 1 else None, entry.course.analytes, monitor.phases))
        if remembered and not self.watches:
            journal.watching.remember("course", name, {})

    def save(self) -> None:
        """Store the watches' state."""
        if self.watches:
            states = {self._first_names[source]: watch.state for source, watch in self.watches.items()}
            self._journal.watching.remember("course", self._name, states)

    def follows(self, source: str, analyte: str) -> bool:
        """Return whether this source's readings of an analyte are held against a course, and so against no level."""
        return source in self.watches and analyte in self.watches[source].course.analytes

    def _catch_up(self, watch: CourseWatch, scope: Scope) -> None:
        """Give a watch the past of the running batches: if its course is new, or a batch may have been corrected."""
        courses, change = self._journal.courses, self._journal.changes.last("batch", self._name)
        if watch.state.batch_change == (number := change.id if change else 0):
            return
        watch.state.batch_change = number
        running = courses.recent_batches(self._name, scope.analytes[0], LONGEST_ABSENCE * watch.course.duration)
        watch.catch_up({batch: courses.samples(scope, batch) for batch in running}, now())
