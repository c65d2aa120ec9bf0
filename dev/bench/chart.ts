import { type Curve, megabytes } from './row.ts';

const LOOKS = {
  steadyhand: { label: 'Steadyhand', color: '#0072b2' },
  floor: { label: 'Floor', color: '#666666' },
  peer: { label: '@temporalio/ai-sdk', color: '#d55e00' },
};
const PLOT = { left: 60, top: 64, width: 300, height: 240, pitch: 430 };
const AXES = { rounds: 100, bytes: 55e6 };

const text = (x: number, y: number, words: string | number, attributes = ''): string =>
  `<text x="${x}" y="${y}" ${attributes}>${words}</text>`;

function panel(curves: Curve[], resultBytes: number, index: number): string[] {
  const x = (round: number) => Math.round(PLOT.left + index * PLOT.pitch + (round / AXES.rounds) * PLOT.width);
  const y = (bytes: number) => Math.round(10 * (PLOT.top + (1 - bytes / AXES.bytes) * PLOT.height)) / 10;
  const line = ({ contender, points, terminated }: Curve) => {
    const { color } = LOOKS[contender];
    const [round = 0, bytes = 0] = points.at(-1) ?? [];
    const path = points.map((point) => `${x(point[0])},${y(point[1])}`).join(' ');
    const label = terminated
      ? text(x(round), y(bytes) + 6, '×', `fill="${color}" font-size="22" text-anchor="middle"`)
      : text(x(round) + 6, y(bytes) + 4, megabytes(bytes), `fill="${color}"`);
    return `<polyline points="${path}" fill="none" stroke="${color}" stroke-width="2"/>${label}`;
  };
  return [
    text(x(0), PLOT.top - 12, `History with ${resultBytes / 1000} KB results`, 'font-weight="bold"'),
    ...[0, 10, 20, 30, 40, 50].flatMap((size) => [
      `<path d="M${x(0)} ${y(size * 1e6)}H${x(AXES.rounds)}" stroke="#dddddd"/>`,
      text(x(0) - 6, y(size * 1e6) + 4, `${size} MB`, 'text-anchor="end"'),
    ]),
    ...[0, 25, 50, 75, 100].map((round) => text(x(round), y(0) + 18, round, 'text-anchor="middle"')),
    text(x(AXES.rounds / 2), y(0) + 36, 'rounds', 'text-anchor="middle"'),
    ...curves.filter((curve) => curve.resultBytes === resultBytes).map(line),
  ];
}

/** History against rounds, with a panel for each size of result. */
export function chart(curves: Curve[]): string {
  const sizes = [...new Set(curves.map((curve) => curve.resultBytes))];
  const legend = [...Object.values(LOOKS), { label: '× terminated by the server', color: '#000000' }];
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 ${sizes.length * PLOT.pitch} 352" font-family="sans-serif" font-size="13">`,
    '<title>Workflow history against rounds</title>',
    '<rect width="100%" height="100%" fill="#ffffff"/>',
    ...legend.map(({ label, color }, n) => text(PLOT.left + n * 170, 22, label, `fill="${color}" font-weight="bold"`)),
    ...sizes.flatMap((size, index) => panel(curves, size, index)),
    '</svg>\n',
  ].join('\n');
}
