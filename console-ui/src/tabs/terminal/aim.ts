// Remembers where Interrupt buttons were, to tell when one has taken another's place under the pointer.

/** How long a person may take to notice that a button has gone. */
const REACTION_MS = 1000;
const SAMPLE_MS = 100;

interface Spot {
  button: Element;
  box: DOMRect;
}

const present = new Map<Element, DOMRect>();
/** The places that buttons have left within `REACTION_MS`. */
let left: (Spot & { at: number })[] = [];
let timer: number | undefined;

function sample(): void {
  const at = Date.now();
  left = left.filter((spot) => at - spot.at < REACTION_MS);
  for (const [button, box] of present) {
    const now = button.getBoundingClientRect();
    if (now.top === box.top && now.left === box.left) continue;
    left.push({ button, box, at });
    present.set(button, now);
  }
}

/** Until the returned function is called. */
export function watch(button: Element): () => void {
  if (present.size === 0) timer = setInterval(sample, SAMPLE_MS);
  present.set(button, button.getBoundingClientRect());
  return () => {
    const box = present.get(button);
    present.delete(button);
    sample();
    if (box) left.push({ button, box, at: Date.now() });
    if (present.size === 0) clearInterval(timer);
  };
}

/** Whether a click on `button` may have been meant for another that was there a moment ago. */
export function mayBeMeantForAnother(button: Element, { clientX: x, clientY: y }: MouseEvent): boolean {
  sample();
  const covers = ({ box }: Spot) => x >= box.left && x <= box.right && y >= box.top && y <= box.bottom;
  return left.some((spot) => spot.button !== button && covers(spot));
}
