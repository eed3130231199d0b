// Numbers and times for people.

const digits = new Intl.NumberFormat("en", { maximumSignificantDigits: 4 });

// Thin spaces group the digits, since a comma is a decimal mark to many readers.
export const number = (value) => (value == null ? "–" : digits.format(value).replaceAll(",", "\u202f"));

// A sample beyond an assay's range has a bound in place of a value.
export const valueOf = ({ value, low, high }) =>
  value != null || (low ?? high) == null ? number(value) : low != null ? `> ${number(low)}` : `< ${number(high)}`;

// With no model there is never a value, so a result is bad; but that is no fault if its spectrum is in order.
export const qualityOf = (result) => (result.model === "" && result.sound ? "collected" : result.quality);

export function clock(time) {
  const date = new Date(time);
  const [day, hour] = date.toLocaleString("sv-SE").split(" ");
  return date.toDateString() === new Date().toDateString() ? hour : `${day} ${hour}`;
}

export function duration(seconds) {
  const units = [["d", 86400], ["h", 3600], ["min", 60]];
  const [name, size] = units.find(([, size]) => seconds >= 2 * size) ?? ["s", 1];
  return `${Math.max(0, Math.round(seconds / size))} ${name}`;
}
