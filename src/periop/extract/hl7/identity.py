"""Whose a message is. Files of messages and the live feed follow the same two rules.

Two hospitals may give one number to two people: the later becomes `number^issuer`. And after a
merge, whatever comes under the retired number belongs to the surviving one.
"""

from abc import ABC, abstractmethod
from dataclasses import replace

from periop.extract.hl7.messages import Message, Patient, Result


class Register(ABC):
    """The patients seen so far, wherever they are kept."""

    @abstractmethod
    def issuer(self, patient_id: str) -> str:
        """Who issued this number, in use or retired; empty if that is not known."""

    @abstractmethod
    def surviving(self, patient_id: str) -> str:
        """The number in use for this one."""

    @abstractmethod
    def merge(self, old: str, retired: Patient, kept: Patient) -> None:
        """Move `old`, the number in use for `retired`, and all merged into it, to `kept`."""

    @abstractmethod
    def update(self, said: Patient) -> None:
        """Keep what a message says of a patient."""

    def admit(self, message: Message, mark: str = "") -> list[Result]:
        """Take its merges and patients, and give its results under the numbers in use.

        `mark` ends each number, to keep test messages apart.
        """
        for pair in message.merges:
            retired, kept = (self._apart(each, mark) for each in pair)
            old = self.surviving(retired.patient_id)
            if kept.patient_id not in (old, retired.patient_id):
                self.merge(old, retired, kept)
        in_use = {}
        for patient in message.patients:
            said = self._apart(patient, mark)
            in_use[patient.patient_id] = current = self.surviving(said.patient_id)
            is_retired = current != said.patient_id
            self.update(replace(said, patient_id=current, authority="") if is_retired else said)
        return [
            each if in_use[each.patient_id] == each.patient_id
            else replace(each, patient_id=in_use[each.patient_id])
            for each in message.results
        ]  # fmt: skip

    def _apart(self, said: Patient, mark: str) -> Patient:
        number, issuer = said.patient_id, said.authority
        taken = issuer and self.issuer(number + mark) not in ("", issuer)
        return replace(said, patient_id=f"{number}^{issuer}{mark}" if taken else number + mark)
