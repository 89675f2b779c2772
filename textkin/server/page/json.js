// JSON in which a whole number too long for a double, such as a 19-digit id, keeps its digits as a BigInt.

const isTooLong = (value, source) => !Number.isSafeInteger(value) && /^-?\d+$/.test(source);

export const fromJson = (text) =>
  JSON.parse(text, (_, value, { source } = {}) => (isTooLong(value, source) ? BigInt(source) : value));

export const toJson = (data) =>
  JSON.stringify(data, (_, value) => (typeof value === "bigint" ? JSON.rawJSON(String(value)) : value));
