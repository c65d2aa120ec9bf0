import { createHash } from 'node:crypto';

/** Choices that depend only on a name, so that the order in which conversations happen to run changes none of them. */
export class Dice {
  readonly #name: string;
  #throws = 0;

  constructor(...name: (string | number)[]) {
    this.#name = name.join('/');
  }

  below(limit: number): number {
    return (
      createHash('sha256')
        .update(`${this.#name}#${this.#throws++}`)
        .digest()
        .readUInt32BE() % limit
    );
  }

  percent(chance: number): boolean {
    return this.below(100) < chance;
  }

  weighted<Choice extends string>(weights: Record<Choice, number>): Choice {
    const choices = Object.entries<number>(weights).flatMap(([choice, weight]) => Array<string>(weight).fill(choice));
    return choices[this.below(choices.length)] as Choice;
  }
}
