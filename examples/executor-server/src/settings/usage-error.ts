/** A mistake in a flag, a variable or a file that one of them names. The message says which. */
export class UsageError extends Error {
  override readonly name = "UsageError";
}
