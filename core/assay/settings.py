"""What a user says about an assay. It is all there is to the assay's model, since each plate is its own calibration."""

from typing import Annotated, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, PositiveFloat, model_validator

TASK = "assay"
_LowerCase = BeforeValidator(lambda written: written.lower() if isinstance(written, str) else written)
_STANDARD_CURVES = "linear", "log-log", "4pl", "5pl"
# The keys that only some kinds of assay have, with those kinds.
_ONLY_FOR = {
    "weights": _STANDARD_CURVES,
    **dict.fromkeys(("blank", "tolerance", "max_cv"), (*_STANDARD_CURVES, "a280")),
    **dict.fromkeys(("extinction", "path_cm", "max_absorbance"), ("a280",)),
    **dict.fromkeys(("volume_ml", "infected_below", "infected_above", "endpoint", "log10"), ("tcid50",)),
}
_USUAL_UNITS = {"a280": "mg/mL", "tcid50": "TCID50/mL"}
_NEEDED = {"a280": ("extinction", "path_cm"), "tcid50": ("volume_ml",)}


class Assay(BaseModel):
    """A monitor's `assay` section, and the options of the command `assay`."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)

    curve: Annotated[Literal["linear", "log-log", "4pl", "5pl", "a280", "tcid50"], _LowerCase] = "4pl"
    analyte: str = Field(default="concentration", min_length=1, max_length=100)
    unit: str = Field(default="", max_length=100)  # empty leaves it to the plate map
    wavelength: PositiveFloat | None = None
    reference_wavelength: PositiveFloat | None = None
    blank: bool = True  # whether the mean of the blank wells is subtracted
    weights: Literal["none", "1/y", "1/y2", "1/x", "1/x2"] = "none"
    tolerance: float = Field(default=20.0, ge=1, lt=100)  # percent, by which a standard or a control may be off
    max_cv: float = Field(default=20.0, ge=1)  # percent

    extinction: PositiveFloat | None = None  # the absorbance of one unit of concentration over 1 cm
    path_cm: PositiveFloat | None = None
    max_absorbance: float = Field(default=2.5, ge=0.1)

    volume_ml: PositiveFloat | None = None  # of the inoculum in a well
    infected_below: float | None = None
    infected_above: float | None = None
    endpoint: Literal["spearman-karber", "reed-muench"] = "spearman-karber"
    log10: bool = False

    @model_validator(mode="after")
    def _fits_its_kind(self) -> Self:
        """Refuse a key that this kind of assay would ignore, or the lack of one that it needs."""
        for key in self.model_dump(exclude_defaults=True):
            if self.curve not in _ONLY_FOR.get(key, (self.curve,)):
                raise ValueError(f"{named(key)} is for {', '.join(_ONLY_FOR[key])}, and not for {self.curve}")
        if lacking := [named(key) for key in _NEEDED.get(self.curve, ()) if getattr(self, key) is None]:
            raise ValueError(f"{self.curve} needs {' and '.join(lacking)}")
        if self.infected_below is not None and self.infected_above is not None:
            raise ValueError(f"give {named('infected_below')} or {named('infected_above')}, not both")
        if self.reference_wavelength and self.reference_wavelength == self.measured_at:
            raise ValueError("the reference wavelength must differ from the one that is measured")
        return self

    @property
    def measured_at(self) -> float | None:
        """The wavelength that is read, or None to read the only one that a file has."""
        return self.wavelength or (280.0 if self.curve == "a280" else None)

    @property
    def stated_unit(self) -> str:
        """The unit of the concentrations, or nothing if the plate map is to say."""
        return self.unit or _USUAL_UNITS.get(self.curve, "")

    def unit_of_results(self, unit: str) -> str:
        """Return the unit of the results, for concentrations in this one."""
        return f"log10 {unit}" if self.log10 else unit

    def model_file(self) -> bytes:
        """Return the content of this assay's model file, which is JSON with every key, so that no default can move."""
        return f'{{"task":"{TASK}","assay":{self.model_dump_json()}}}'.encode()


def named(key: str) -> str:
    """Return a key as a message names it, for both the config and the command line."""
    return f"`{key}` (--{key.replace('_', '-')})"
