// The pages' colours, derived from a brand's so that any of them gives legible text in both schemes.

type Rgb = number[];

/** A little over WCAG's 4.5, which leaves room for rounding and for a button's hover. */
const CONTRAST = 5;

const toRgb = (hex: string): Rgb => [1, 3, 5].map((at) => Number.parseInt(hex.slice(at, at + 2), 16));

const toHex = (rgb: Rgb): string => `#${rgb.map((part) => part.toString(16).padStart(2, '0')).join('')}`;

const mix = (from: Rgb, to: Rgb, share: number): Rgb =>
  from.map((part, index) => Math.round(part + ((to[index] ?? 0) - part) * share));

function luminance(rgb: Rgb): number {
  const [red = 0, green = 0, blue = 0] = rgb.map((part) =>
    part <= 10 ? part / 3294 : ((part / 255 + 0.055) / 1.055) ** 2.4,
  );
  return 0.2126 * red + 0.7152 * green + 0.0722 * blue + 0.05;
}

const contrast = (one: Rgb, other: Rgb): number =>
  Math.max(luminance(one) / luminance(other), luminance(other) / luminance(one));

/** The default greys have a tinge of green, which suits no other colour. */
const SCHEMES = {
  light: { page: '#f6f6f7', surface: '#ffffff', sunken: '#f1f1f3', line: '#dfdfe3', text: '#1c1c20', muted: '#606069' },
  dark: { page: '#121214', surface: '#1c1c1f', sunken: '#27272b', line: '#36363c', text: '#ebebee', muted: '#a8a8b1' },
};

export function paletteOf(color: string, scheme: keyof typeof SCHEMES) {
  const greys = SCHEMES[scheme];
  const [brand, towards] = [toRgb(color), toRgb(scheme === 'light' ? '#000000' : '#ffffff')];
  const soft = mix(toRgb(greys.surface), brand, 0.1);
  const isLegible = (one: Rgb) =>
    [soft, toRgb(greys.sunken)].every((background) => contrast(one, background) >= CONTRAST);
  const steps = Array.from({ length: 50 }, (_, step) => mix(brand, towards, step / 50));
  const accent = toHex(steps.find(isLegible) ?? towards);
  return { ...greys, edge: '#85858e', accent, 'accent-soft': toHex(soft), 'on-accent': greys.surface };
}

/** Follows the pages' own style sheet, as their policy allows no inline style. */
export function styleOf(color: string): string {
  const rule = (scheme: keyof typeof SCHEMES) => {
    const variables = Object.entries(paletteOf(color, scheme)).map(([name, value]) => `--${name}:${value}`);
    return `:root{${variables.join(';')}}`;
  };
  return `${rule('light')}@media (prefers-color-scheme:dark){${rule('dark')}}`;
}
