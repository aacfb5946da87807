/** A failure that is answered with this status and the message as plain text. */
export class Refusal extends Error {
  override readonly name = "Refusal";
  readonly status: number;

  constructor(status: number, message: string) {
    super(message);
    this.status = status;
  }
}

/** The innermost message: `fetch` hides the useful one in its cause. */
export function causeOf(error: unknown): string {
  if (!(error instanceof Error)) return String(error);
  return error.name === "TypeError" && error.cause ? causeOf(error.cause) : error.message;
}
