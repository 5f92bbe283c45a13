// A reviewer's time: how long they are active, how much they have to spare, and which queue they spend it on.

const IDLE_SECONDS = 30; // a longer gap between two inputs counts as this much

export class Sitting {
  /** Zero for no limit. */
  minutes = 0;
  spent = 0;
  second = false;
  lastInput = performance.now();

  #name;

  constructor(project, reviewer) {
    this.#name = `antrum-sitting/${project}/${reviewer}`;
    try {
      Object.assign(this, JSON.parse(sessionStorage.getItem(this.#name)));
    } catch {
      // a browser that forbids storage starts anew at each reload
    }
  }

  get secondsLeft() {
    return this.minutes ? Math.max(0, 60 * this.minutes - this.spent) : null;
  }

  /** Returns the active seconds since the last input. */
  noteInput() {
    const now = performance.now();
    const seconds = Math.min((now - this.lastInput) / 1000, IDLE_SECONDS);
    this.lastInput = now;
    this.spent += seconds;
    return seconds;
  }

  keep(changes = {}) {
    const { minutes, spent, second } = Object.assign(this, changes);
    try {
      sessionStorage.setItem(this.#name, JSON.stringify({ minutes, spent, second }));
    } catch {
      // as above
    }
  }
}
