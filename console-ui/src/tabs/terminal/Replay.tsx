import { useEffect, useMemo, useRef } from "preact/hooks";
import { download, getFile } from "../../api/client";
import { useAnswer } from "../../api/useAnswer";
import { Button } from "../../components/controls";
import { Notice } from "../../components/layout";
import { Loaded } from "../../components/Loaded";
import { bytes } from "../../format";
import { t } from "../../i18n";
import { lineLimit } from "../../record/Output";
import { setParams } from "../../state/address";
import { MAX_CAST_BYTES, readCast, type Cast } from "./cast";
import { Player } from "./Player";

type Recording = { id: string } | { conversation: string };

export function Replay({ recording }: { recording: Recording }) {
  const cast = useAnswer(async () => readCast(await getFile("/api/history/cast", recording)), []);
  return <Loaded resource={cast}>{(loaded) => <Playback cast={loaded} recording={recording} />}</Loaded>;
}

function clock(seconds: number): string {
  const whole = Math.floor(seconds);
  const [hours, ...rest] = [Math.floor(whole / 3600), Math.floor(whole / 60) % 60, whole % 60];
  return `${hours ? `${hours}:` : ""}${rest.map((part) => String(part).padStart(2, "0")).join(":")}`;
}

function Playback({ cast, recording }: { cast: Cast; recording: Recording }) {
  const screen = useRef<HTMLDivElement>(null);
  const player = useMemo(() => new Player(cast), [cast]);
  useEffect(() => (screen.current ? player.showIn(screen.current) : undefined), [player]);
  const { position, isPlaying, speed, skipsIdle, hasOverflowed } = player;
  const time = `${clock(position.value)} / ${clock(cast.length)}`;
  return (
    <>
      {cast.isCut && <Notice tone="caution">{t("replay.cut", { size: bytes(MAX_CAST_BYTES) })}</Notice>}
      {hasOverflowed.value && <p class="terminal-bar muted">{t("replay.overflow", { count: lineLimit() })}</p>}
      <div ref={screen} class="screen replay" />
      <footer class="terminal-bar player">
        <Button
          label={t(isPlaying.value ? "replay.pause" : "replay.play")}
          icon={isPlaying.value ? "pause" : "play"}
          look="primary"
          compact="always"
          onClick={() => player.toggle()}
        />
        <input
          type="range"
          max={cast.length}
          step="any"
          aria-label={t("replay.position")}
          aria-valuetext={time}
          value={position.value}
          onInput={({ currentTarget: { valueAsNumber } }) =>
            // The browser rounds, and the slider's end must still reach the last frame.
            (position.value = cast.length - valueAsNumber < 1e-6 ? cast.length : valueAsNumber)
          }
        />
        <span class="mono nowrap">{time}</span>
        <label class="row">
          {t("replay.speed")}
          <input
            class="input"
            type="number"
            min={0}
            step="any"
            defaultValue="1"
            onInput={({ currentTarget: { valueAsNumber } }) => valueAsNumber > 0 && (speed.value = valueAsNumber)}
            onBlur={({ currentTarget }) => (currentTarget.value = String(speed.value))}
          />
        </label>
        <label class="row">
          <input
            type="checkbox"
            role="switch"
            class="switch"
            checked={skipsIdle.value}
            onChange={(event) => (skipsIdle.value = event.currentTarget.checked)}
          />
          {t("replay.skipIdle")}
        </label>
        <span class="row">
          <Button
            label={t("replay.download")}
            icon="download"
            compact="always"
            onClick={() => download("/api/history/cast", recording)}
          />
          <Button label={t("replay.close")} icon="close" compact="always" onClick={() => setParams({ replay: null })} />
        </span>
      </footer>
    </>
  );
}
