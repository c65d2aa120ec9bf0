export type Cue =
  | 'approval asked'
  | 'write begun'
  | 'nothing left to say'
  | 'closed'
  | 'disturbed'
  | 'job waits'
  | 'question asked'
  | 'approved'
  | `sent ${string}`;

/** Points in each conversation that the run's parts wait for, so that a disturbance hits the state that it is meant for. */
export class Cues {
  readonly #cues = new Map<string, { reached: Promise<void>; give: () => void }>();

  give(conversationId: string, cue: Cue): void {
    this.#of(conversationId, cue).give();
  }

  /** Resolves at the first of them. */
  reached(conversationId: string, ...cues: Cue[]): Promise<void> {
    return Promise.race(cues.map((cue) => this.#of(conversationId, cue).reached));
  }

  #of(conversationId: string, cue: Cue) {
    const name = `${conversationId}: ${cue}`;
    const known = this.#cues.get(name);
    if (known) return known;
    let give = () => {};
    const reached = new Promise<void>((resolve) => {
      give = resolve;
    });
    this.#cues.set(name, { reached, give });
    return { reached, give };
  }
}
