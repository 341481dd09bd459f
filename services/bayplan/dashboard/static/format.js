// Numbers as people read them.

export const number = (value, digits = 0) => value.toLocaleString("en", { maximumFractionDigits: digits });

export const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;

export const percent = (share) => `${number(100 * share)}%`;

export const clock = (time) => new Date(1000 * time).toLocaleString();

export function amount(resource, value) {
  if (resource === "cpu") return number(value / 1000, value < 1e5 ? 2 : 0);
  if (!/^(memory$|ephemeral-storage$|hugepages-)/.test(resource)) return number(value);
  const power = Math.min(Math.floor(Math.log2(value || 1) / 10), 5);
  return `${number(value / 1024 ** power, 1)}${["", "Ki", "Mi", "Gi", "Ti", "Pi"][power]}`;
}

export function duration(seconds) {
  for (const [unit, size] of [
    ["d", 86400],
    ["h", 3600],
    ["min", 60],
  ]) {
    if (seconds >= 2 * size) return `${number(Math.floor(seconds / size))} ${unit}`;
  }
  if (seconds > 0 && seconds < 1) return `${number(1000 * seconds)} ms`;
  return `${number(Math.max(seconds, 0), seconds < 10 ? 1 : 0)} s`;
}

export const age = (now, since) => duration(Math.floor(now - since));
