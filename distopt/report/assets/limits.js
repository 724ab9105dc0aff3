// The reader's limits, as a test of rows and as the conditions that `pick` takes.

const ROUNDING = 1e-14; // As in `core/terms.py`.

// By column: { low, high }, of which one may be missing, or { choices }, a list of levels.
class Limits extends Map {
  change(column, limit) {
    const { low, high, choices } = limit;
    if (low === undefined && high === undefined && !choices?.length) this.delete(column);
    else this.set(column, limit);
  }

  // From a stretch of an axis. An end that would leave nothing out is no limit.
  between(column, start, end, [least, most]) {
    const [low, high] = [Math.min(start, end), Math.max(start, end)];
    if (column.literals) {
      const choices = [...column.literals.keys()].filter((level) => low <= level + JITTER && level - JITTER <= high);
      return this.change(column, choices.length < column.literals.length ? { choices } : {});
    }
    this.change(column, { low: low > least ? low : undefined, high: high < most ? high : undefined });
  }

  admit(row) {
    const atMost = (a, b) => a === undefined || b === undefined || a - b <= ROUNDING * (Math.abs(a) + Math.abs(b));
    for (const [{ values }, { low, high, choices }] of this) {
      const value = values[row];
      if (value === null || !(choices ? choices.includes(value) : atMost(low, value) && atMost(value, high))) return false;
    }
    return true;
  }

  conditions() {
    return [...this].flatMap(([{ word, literals }, { low, high, choices }]) => {
      const options = choices?.map((level) => literals[level]);
      if (options) return options.length > 1 ? `${word} in [${options.join(", ")}]` : `${word} == ${options[0]}`;
      return [...(low === undefined ? [] : [`${word} >= ${low}`]), ...(high === undefined ? [] : [`${word} <= ${high}`])];
    });
  }

  // `place` is the study's directory as a shell's word. A result that has none lives in Python.
  command(place) {
    const conditions = this.conditions();
    if (!place) return `result.pick(${conditions.length ? `where=[${conditions.map((text) => JSON.stringify(text)).join(", ")}]` : ""})`;
    return [`distopt pick ${place}`, ...conditions.map((text) => `--where ${shellWord(text)}`)].join(" ");
  }
}

function shellWord(text) {
  return text.includes("'") && !/["$`\\!]/.test(text) ? `"${text}"` : `'${text.replaceAll("'", "'\\''")}'`;
}
