import { useEffect, useRef, useState } from "preact/hooks";
import { describe } from "./client";
import type { Resource } from "./useResource";

/** Loads now and when `inputs` change, one load at a time. Changes during a load cost one more, however many. */
export function useAnswer<Data>(load: (() => Promise<Data>) | undefined, inputs: unknown[]): Resource<Data> {
  const [resource, setResource] = useState<Resource<Data>>({});
  const queue = useRef<{ isLoading: boolean; next?: typeof load }>({ isLoading: false }).current;
  useEffect(() => {
    const work = async () => {
      queue.isLoading = true;
      for (let next = queue.next; next; next = queue.next) {
        queue.next = undefined;
        await next().then(
          (data) => setResource({ data }),
          (error: unknown) => setResource((before) => ({ ...before, error: describe(error) })),
        );
      }
      queue.isLoading = false;
    };
    queue.next = load;
    if (!queue.isLoading) void work();
    return () => (queue.next = undefined);
  }, [!load, ...inputs]);
  return resource;
}
