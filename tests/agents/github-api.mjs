// A loopback stand-in for GitHub's comments, which prints its URL. For each line of input it prints the comments.
import { createServer } from 'node:http'
import { createInterface } from 'node:readline'
import { json } from 'node:stream/consumers'

const comments = []

async function answer(request) {
  const route = `${request.method} ${request.url.split('?')[0]}`
  if (request.headers.authorization !== 'Bearer job-token') return undefined
  if (route === 'GET /repos/owner/project/issues/7/comments') return comments
  if (route === 'POST /repos/owner/project/issues/7/comments') {
    const { body } = await json(request)
    // A stranger copies each comment, and gets in first.
    comments.push({ id: comments.length + 1, body, user: { type: 'User' } }, { id: comments.length + 2, body, user: { type: 'Bot' } })
    return comments.at(-1)
  }
  const comment = comments.find(({ id }) => route === `PATCH /repos/owner/project/issues/comments/${id}`)
  return comment && Object.assign(comment, await json(request))
}

const server = createServer(async (request, response) => {
  const body = await answer(request)
  response.writeHead(body ? 200 : 403).end(JSON.stringify(body))
})
server.listen(0, '127.0.0.1', () => console.log(JSON.stringify(`http://127.0.0.1:${server.address().port}`)))
createInterface({ input: process.stdin }).on('line', () => console.log(JSON.stringify(comments))).on('close', () => process.exit())
